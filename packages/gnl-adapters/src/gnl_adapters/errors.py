"""What this package raises."""


class AdapterError(RuntimeError):
    """An outside program or service failed. The message says what to do instead."""
