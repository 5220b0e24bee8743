"""Work for the tests' worker processes, which have to import it."""

import os
import time
from dataclasses import dataclass

from gprf.job import Job


@dataclass(frozen=True, kw_only=True)
class Deadly(Job):
    """Ends its process without a word: always at the site "poison", and the first time at "unlucky"."""

    def run(self, paths, output, *options, title):
        tried = output.with_name(f"{title}.tried")
        if title == "poison" or (title == "unlucky" and not tried.exists()):
            tried.parent.mkdir(exist_ok=True)
            tried.touch()
            os._exit(9)
        return super().run(paths, output, *options, title=title)


def hold(path):
    """Keeps a file until it is stopped."""
    path.touch()
    try:
        while True:
            time.sleep(0.02)
    finally:
        path.unlink()
