"""The paper's figures for any scene, as matplotlib `Figure` objects. None touches pyplot's state."""

from gprf.figures.flows import flow_slices, mean_flow
from gprf.figures.verdicts import along_track, sorted_dominance

__all__ = ["along_track", "flow_slices", "mean_flow", "sorted_dominance"]
