"""The error that this package raises."""


class ModelError(ValueError):
    """A model cannot be fitted, opened or used as asked. The message says how to mend it."""
