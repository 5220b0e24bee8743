"""The default method: routes as flow fields along their own progress, scored by a recursive step."""

from gprf.flow.model import FlowModel

__all__ = ["FlowModel"]
