def trips() -> None:
    pass
