"""The tables, figures and report of priorities."""
