"""Everything learned about one place."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from importlib import import_module
from typing import Any, Literal

import numpy as np
import polars as pl

from gprf import store
from gprf.clock import Clock
from gprf.errors import InputError
from gprf.files import PathLike
from gprf.model import Model
from gprf.space import Space
from gprf.tracks import Tracks

Method = Literal["flow", "paper"]
FALSE_ALARM_RATE = 0.002
_MODELS = {"flow": "FlowModel", "paper": "PaperModel"}


@dataclass(frozen=True, eq=False)
class Scene:
    method: Method
    model: Model
    space: Space
    clock: Clock
    background: bytes | None = None
    """A PNG or JPEG still of the scene, whose pixels are the input's coordinates."""

    @property
    def names(self) -> tuple[str, ...]:
        """The name that results give to each of the model's routes."""
        return self.model.names

    def adopt(self, tracks: Tracks) -> Tracks:
        """The tracks on this scene's ground."""
        return tracks.in_space(self.space)

    def score(
        self, tracks: Tracks, partial: bool = False, *, false_alarm_rate: float = FALSE_ALARM_RATE
    ) -> pl.DataFrame:
        """A row per track, with its route and how strange it is."""
        scores = self.model.score(self.adopt(tracks), partial, false_alarm_rate)
        return tracks.keys.hstack(scores.with_columns(route=pl.Series(self.names).gather(scores["route"])))

    def save(self, path: PathLike) -> None:
        values, arrays = self.model.to_stored()
        arrays = {f"model/{name}": array for name, array in arrays.items()}
        if self.background is not None:
            arrays["background"] = np.frombuffer(self.background, np.uint8)
        about = {"method": self.method, "space": asdict(self.space), "clock": asdict(self.clock)}
        store.write(path, about | {"model": values}, arrays)


def learn(tracks: Tracks, label: str | None = None, method: Method = "flow", **options: Any) -> Scene:
    """Learn the routes: from the column `label`, or else by finding them."""
    labels = None if label is None else tracks.per_track(label)
    return Scene(method, _model_type(method).learn(tracks, labels, **options), tracks.space, tracks.clock)


def load(path: PathLike) -> Scene:
    with store.reading(path) as (values, arrays):
        own = {name.removeprefix("model/"): a for name, a in arrays.items() if name.startswith("model/")}
        space = {name: tuple(v) if isinstance(v, list) else v for name, v in values["space"].items()}
        return Scene(
            values["method"],
            _model_type(values["method"]).from_stored(values["model"], own),
            Space(**space),
            Clock(**values["clock"]),
            arrays["background"].tobytes() if "background" in arrays else None,
        )


def _model_type(method: str) -> Any:
    if method not in _MODELS:
        raise InputError(f'the method is "{method}"; expected {" or ".join(_MODELS)}')
    return getattr(import_module(f"gprf.{method}"), _MODELS[method])
