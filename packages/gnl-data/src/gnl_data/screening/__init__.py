"""Screening: rules for series, readings and pairs; lists of plausible pairs; near-duplicates."""
