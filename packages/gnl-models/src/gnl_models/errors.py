"""The errors that this package raises."""


class ModelError(ValueError):
    """A model cannot be fitted, opened or used as asked. The message says how to mend it."""


class TrainingError(ModelError):
    """Training broke down, although the data and settings were accepted."""
