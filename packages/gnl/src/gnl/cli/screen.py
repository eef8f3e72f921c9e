def screen() -> None:
    pass
