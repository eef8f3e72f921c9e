"""What the reports draw. Nothing here knows of a page."""
