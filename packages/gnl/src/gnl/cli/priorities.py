def priorities() -> None:
    pass
