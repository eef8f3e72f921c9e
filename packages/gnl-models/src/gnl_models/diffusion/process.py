"""Colours diffusing on the bull graph, and what each layer sees of them."""

import numpy as np

from gnl_data.config.diffusion import DiffusionConfig

EDGES = ((0, 1), (0, 2), (1, 2), (1, 3), (2, 4))
"""A triangle with two horns."""
NODES, CHANNELS = 5, 4
RECTIFIED = ("mlp", "gcn")

_ADJACENCY = np.zeros((NODES, NODES))
_ADJACENCY[tuple(np.transpose(EDGES))] = 1
_ADJACENCY += _ADJACENCY.T
_DEGREES = _ADJACENCY.sum(axis=1)
_EXCHANGE = _ADJACENCY - np.diag(_DEGREES)
_CONVOLUTION = (_ADJACENCY + np.eye(NODES)) / np.sqrt(np.outer(_DEGREES + 1, _DEGREES + 1))


def simulate(config: DiffusionConfig) -> tuple[np.ndarray, np.ndarray]:
    """States and their successors, each `[fold, pair, node, RGBA]`.

    A fold holds whole trajectories, so no test state is also a training target.
    """
    trajectories = config.steps // (config.restart * config.folds)
    states = np.ones((config.folds, trajectories, config.restart, NODES, CHANNELS))
    colours = states[..., :3]
    colours[:, :, 0] = np.random.default_rng(config.seed).random(colours[:, :, 0].shape)
    kept = 1 if config.conserving else 1 - config.alpha
    step = kept * np.eye(NODES) + config.alpha * _EXCHANGE
    for time in range(1, config.restart):
        colours[:, :, time] = step @ colours[:, :, time - 1]
    shape = (config.folds, -1, NODES, CHANNELS)
    return states[:, :, :-1].reshape(shape), states[:, :, 1:].reshape(shape)


def features(layer: str, states: np.ndarray) -> np.ndarray:
    """What a layer multiplies by its weights, `[..., node, feature]`.

    The graph is fixed and there is one layer, so messages are passed once, ahead of training.
    """
    if layer == "gcn":
        return _CONVOLUTION @ states
    if layer == "exact":
        return np.concatenate([states, _EXCHANGE @ states], axis=-1)
    return states


def initial_weights(layer: str, random: np.random.Generator) -> np.ndarray:
    """`[channel, feature]`, drawn as `GCNConv` or `nn.Linear` does, from the same numbers."""
    draws = np.hstack(list(random.uniform(-1, 1, (2, CHANNELS, CHANNELS))))
    width = 2 * CHANNELS if layer == "exact" else CHANNELS
    bound = np.sqrt(6 / (width + CHANNELS)) if layer == "gcn" else 1 / np.sqrt(width)
    return bound * draws[:, :width]
