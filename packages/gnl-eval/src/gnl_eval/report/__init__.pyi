from .rebuild import write_report as write_report
