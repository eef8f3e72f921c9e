"""Settings, checked by pydantic and read from YAML."""
