"""Networks that read a window of each series and forecast every horizon at once."""
