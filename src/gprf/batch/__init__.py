"""Many sites or days in one run, on any `Executor`."""

from gprf.batch.executors import Processes, cluster
from gprf.batch.running import analyze_sites

__all__ = ["Processes", "analyze_sites", "cluster"]
