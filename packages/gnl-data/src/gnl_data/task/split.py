"""The temporal split. A cell belongs to the part that holds its target time."""

from dataclasses import dataclass

from gnl_data.config.task import TaskConfig
from gnl_data.errors import DataError
from gnl_data.timeline import Timeline

PARTS = ("train", "validation", "test")
_MIN_TRAINING_ROWS = 8
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Split:
    """The target rows of each part."""

    train: range
    validation: range
    test: range


def split_timeline(timeline: Timeline, config: TaskConfig) -> Split:
    """Place the boundaries. Those not given keep the proportions 70/10/20."""
    if not config.strict_split and not _suits(timeline, config):
        config = TaskConfig(horizon=config.horizon, back_test=config.back_test)
    return _split(timeline, config)


def _suits(timeline: Timeline, config: TaskConfig) -> bool:
    """Boundaries written for another series may fall inside this one by chance."""
    try:
        split = _split(timeline, config.model_copy(update={"back_test": False}))
    except DataError:
        return False
    return all(len(getattr(split, part)) >= _LEAST_SHARE * timeline.length for part in PARTS)


def _split(timeline: Timeline, config: TaskConfig) -> Split:
    span = f"The series runs from {timeline.label(0)} to {timeline.label(timeline.length - 1)}."

    def row(flag: str, time: int | str | None, side: str) -> int | None:
        if time is None:
            return None
        try:
            found = timeline.row(time, side)
        except DataError as error:
            raise DataError(f"{flag}: {error}") from None
        if found < 0 or (found >= timeline.length and side == "left"):
            raise DataError(f"{flag} {time} lies outside the series. {span}")
        return min(found, timeline.length - 1)

    last = row("--test-end", config.test_end, "right")
    stop = timeline.length if last is None else last + 1
    validation = row("--val-start", config.val_start, "left")
    test = row("--test-start", config.test_start, "left")
    if test is None:
        start = round(0.7 * stop) if validation is None else validation
        test = start + max(round((stop - start) / 3), 1)
    if validation is None:
        validation = min(round(test * 7 / 8), test - 1)
    needed = _MIN_TRAINING_ROWS + max(config.horizon)
    if validation < needed:
        raise DataError(
            f"The training part has {max(validation, 0)} rows, and horizon {max(config.horizon)} "
            f"needs {needed}. Give a longer series, a later --val-start or a shorter horizon. "
            + span
        )
    if not validation < test < stop:
        raise DataError(
            f"The {'validation' if validation >= test else 'test'} part is empty. --val-start must "
            f"come before --test-start, and --test-end no earlier than that. {span}"
        )
    if config.back_test:
        # Lengthen the test part to the longest horizon, as far as training can spare the rows.
        earlier = max(min(max(config.horizon) - (stop - test), validation - needed), 0)
        validation, test = validation - earlier, test - earlier
    return Split(range(validation), range(validation, test), range(test, stop))
