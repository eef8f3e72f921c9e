"""Deliberate damage to the graph."""

from gnl_data.config.base import Settings


class Perturbation(Settings):
    """Deliberate damage to the graph."""
