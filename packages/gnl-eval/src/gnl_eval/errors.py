"""The errors that this package raises on bad input."""


class EvalError(ValueError):
    """Input that can't be scored or reported. The message names the place and the mend."""


class CellError(EvalError):
    """A fault in one forecast. Callers that know its time and node put those in the message."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem

    def __str__(self) -> str:
        return f"At index {self.row}: {self.problem}"
