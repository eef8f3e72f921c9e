def tables(config, dataset, task, fit):
    return {}
