"""The kinds of forecast, on plain arrays with a row per cell."""
