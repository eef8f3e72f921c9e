def add(page, record):
    pass
