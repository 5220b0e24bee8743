"""Following tracks as they happen."""

from gprf.monitor.events import Event
from gprf.monitor.monitor import Monitor

__all__ = ["Event", "Monitor"]
