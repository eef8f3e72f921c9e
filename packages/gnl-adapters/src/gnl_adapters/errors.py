"""What this package raises."""


class AdapterError(RuntimeError):
    """An outside program or service failed. The message says what to do instead."""


class RFailure(AdapterError):
    """R was found and started, but stopped with an error, was killed or ran out of time."""
