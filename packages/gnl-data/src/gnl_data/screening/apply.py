def apply_rules(dataset, path):
    raise NotImplementedError
