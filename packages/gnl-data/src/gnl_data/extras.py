"""The optional libraries, and what to say when one is missing."""

_LIBRARIES = {"audit": "google-genai", "cluster": "distributed", "lightgbm": "lightgbm"}


def missing_extra(needed_by: str, extra: str) -> str:
    """It names the library, which installs the same way however gnl itself was installed."""
    return f"{needed_by} needs the extra {extra!r}. Run: pip install {_LIBRARIES[extra]}"
