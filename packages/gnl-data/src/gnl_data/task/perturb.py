def perturb(graph, perturbation, seed):
    raise NotImplementedError
