"""Print the speed table: `python benchmarks/run.py`, or name some of its parts, such as `scoring live`."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

ONE_THREAD = ("scoring", "paper", "linearity")
PARTS = (*ONE_THREAD, "live", "reading", "startup", "analyze", "batch", "filmed", "sizes")
FOR_SCALE = {"week": ("analyze", "week"), "day": ("batch", "camera_day")}
"""Run only by name. They write gigabytes, and give the figures of docs/scale.md."""

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))


def in_own_process(part: str) -> None:
    """Thread pools are sized at import, and one part's leftovers should not slow the next."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if part in ONE_THREAD:
        variables |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    subprocess.run([sys.executable, __file__, "--here", part], env=variables, check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        print(*import_module(sys.argv[2]).measure(), sep="\n")
    elif len(sys.argv) == 2 and sys.argv[1] in FOR_SCALE:
        module, function = FOR_SCALE[sys.argv[1]]
        getattr(import_module(module), function)()
    elif unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"there is no part {min(unknown)}; the parts are {', '.join(PARTS)}")
    else:
        print("| Work | gprf | Beside | Ratio | Target |\n|---|---|---|---|---|", flush=True)
        for part in sys.argv[1:] or PARTS:
            in_own_process(part)
