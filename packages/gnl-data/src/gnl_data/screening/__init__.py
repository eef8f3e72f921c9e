"""Rules that keep implausible series, values and pairs out of a fit."""
