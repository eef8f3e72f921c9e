def derive_graph(task, config, forbidden):
    raise NotImplementedError
