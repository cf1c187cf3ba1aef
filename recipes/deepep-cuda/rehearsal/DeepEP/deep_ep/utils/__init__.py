from .event import EventHandle  # noqa: F401
