"""One series' history, and its forecast past the end."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from gnl_eval.explain.text import listing, number
from gnl_eval.priorities.outlook import Outlook
from gnl_eval.report.canvas import INK

_BANDS = {"95%": (0.025, 0.975), "50%": (0.25, 0.75)}
_HEADROOM = 3


def draw_fan(ax: Axes, outlook: Outlook, column: int, colour: str) -> None:
    """Readings over three times the horizon, the mean forecast, and the intervals it has."""
    past = outlook.history.filter("recent").tail(max(3 * outlook.steps["horizon"][-1], 24))
    before, after = _times(past["time"]), _times(outlook.steps["time"])
    floor = -np.inf if outlook.facts["signed"] else 0
    ax.plot(before, past["values"].arr.get(column), color=INK, lw=0.7, label="observed")
    ax.plot(after, outlook.cells("mean")[:, column].clip(floor), color=colour, label="forecast")
    lowest, highest = ax.dataLim.intervaly
    for at, name in enumerate(_bands(outlook)):
        low, high = (outlook.quantiles[level][:, column].clip(floor) for level in _BANDS[name])
        shade = 0.16 + 0.16 * at
        ax.fill_between(after, low, high, color=colour, alpha=shade, lw=0, label=f"{name} interval")
    # A band of many times the readings would flatten them, so it is cut, and says how far it goes.
    if 0 < (reach := _HEADROOM * (highest - lowest)) < ax.dataLim.y1 - lowest:
        ax.set_ylim(top=lowest + reach, bottom=max(ax.dataLim.y0, lowest - reach) - 0.03 * reach)
        top = f"up to {number(ax.dataLim.y1, 2)}"
        ax.text(0.985, 0.98, top, transform=ax.transAxes, ha="right", va="top", size="small")
    if past["time"].dtype.is_temporal():
        locator = AutoDateLocator(minticks=2, maxticks=7)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
    ax.margins(x=0.01)


def shading(outlook: Outlook) -> str:
    """A caption's sentence on the intervals that the forecast has, if it has any."""
    bands = _bands(outlook)
    return f"The shading shows the {listing(bands)} interval{'s' * (len(bands) > 1)}." * bool(bands)


def _bands(outlook: Outlook) -> list[str]:
    return [name for name, ends in _BANDS.items() if set(ends) <= set(outlook.quantiles)]


def _times(times: pl.Series) -> np.ndarray:
    """On the local clock, which NumPy would otherwise turn into UTC."""
    return (times.dt.replace_time_zone(None) if times.dtype == pl.Datetime else times).to_numpy()
