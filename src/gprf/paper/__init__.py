"""The method of Kim, Lee and Essa, "Gaussian Process Regression Flow for Analysis of Motion Trajectories"
(ICCV 2011). Sections, equations and figures cited in this package are that paper's."""

from gprf.paper.field import RegressionFlow
from gprf.paper.model import PaperModel
from gprf.paper.settings import Settings

__all__ = ["PaperModel", "RegressionFlow", "Settings"]
