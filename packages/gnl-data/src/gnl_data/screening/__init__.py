"""Screening: rules that drop series, void readings and keep pairs apart; and near-duplicates."""
