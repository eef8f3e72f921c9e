"""Which stream the settings ask for, and how wide it must be to match another's size."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

import torch

from gnl_models.additive.graph_shapes import ShapeStream
from gnl_models.neural.design import Design
from gnl_models.streams.neighbourhoods import Neighbourhoods
from gnl_models.streams.stream import BaseStream, SeparateStreams, Stream, StreamShape

_NARROWEST = 4


def make_stream(design: Design, edges: Neighbourhoods, shape: StreamShape) -> BaseStream:
    """An untrained stream."""
    if shape.as_shapes:
        return ShapeStream(design, edges, shape)
    return (SeparateStreams if shape.separate else Stream)(design, edges, shape)


def match_size(design: Design, edges: Neighbourhoods, shape: StreamShape) -> StreamShape:
    """Resize a stream to the weights of the separate, additive, self-inclusive one of its width.

    That is the largest design, and any other can grow to it. Shrinking to the smallest would fail
    wherever tables or edge weights, which no width changes, already exceed it.
    """

    def weights(trial: StreamShape) -> int:
        with torch.random.fork_rng(devices=[]):
            return sum(p.numel() for p in make_stream(design, edges, trial).parameters())

    separate = sum(shape.outputs) > 1
    target = weights(
        replace(shape, separate=separate, as_shapes=False, sees_self=True, sees_neighbours=True)
    )

    def last_within(sizes: range, resized: Callable[[int], StreamShape]) -> int:
        return sizes[max(bisect_right(sizes, target, key=lambda n: weights(resized(n))) - 1, 0)]

    # Weights grow with the square of the width, in steps that the first layer then fills in.
    widths = range(_NARROWEST, 2 * math.isqrt(target) + _NARROWEST)
    wide = replace(shape, width=last_within(widths, lambda n: replace(shape, width=n)))
    first = last_within(range(1, 2 * wide.width), lambda n: replace(wide, encoded=n))
    trials = (replace(wide, encoded=n) for n in (first, first + 1))
    return min(trials, key=lambda trial: abs(weights(trial) - target))
