"""The findings of each kind of study."""
