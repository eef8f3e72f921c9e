"""The base of every settings class."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Settings that cannot change, and for which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)
