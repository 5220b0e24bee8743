"""How much of a tracking data set is straight lines, and whether a tool drew them."""

from gprf.linearity.audit import Audit, audit_linearity
from gprf.linearity.notice import interpolation_notice

__all__ = ["Audit", "audit_linearity", "interpolation_notice"]
