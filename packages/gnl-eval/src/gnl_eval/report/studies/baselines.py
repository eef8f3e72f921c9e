def add_findings(page, evidence):
    pass
