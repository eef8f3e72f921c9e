from .errors import AdapterError as AdapterError
