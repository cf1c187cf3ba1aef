from .._C import timeout_seconds


class EventHandle:
    timeout = timeout_seconds()
