"""What every report shares: the templates, and ways to put figures and pictures inside the page."""

from __future__ import annotations

import base64
import io
import math
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PALETTE = (
    "#2563c9", "#e0701a", "#18946a", "#c93a5b", "#7d55c7", "#0f9bb5",
    "#a8860b", "#c455a9", "#5b8c1e", "#8c5a3c", "#44568f", "#e0564a",
)  # fmt: skip
"""Colours for series, in the order to use them."""


def render(template: str, **values: Any) -> str:
    """Fill a template from `templates/`. Every value is escaped unless it is `Markup`."""
    return _environment().get_template(template).render(values)


def embed_figure(figure: Figure, description: str, kind: Literal["png", "svg"] = "png") -> Markup:
    """An `<img>` that holds the figure. PNG keeps its size however many points are drawn."""
    from matplotlib import rc_context

    picture = io.BytesIO()
    # Without these, an SVG holds the date and random ids.
    with rc_context({"svg.hashsalt": "gprf"}):
        metadata = {"Date": None} if kind == "svg" else None
        figure.savefig(picture, format=kind, dpi=144, metadata=metadata)
    source = data_url(picture.getvalue(), "image/svg+xml" if kind == "svg" else "image/png")
    return Markup('<img class="figure" src="{}" alt="{}" width="{}">').format(
        source, description, round(figure.get_figwidth() * 96)
    )


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def number(value: float | None, decimals: int = 0) -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else f"{value:,.{decimals}f}"


def percent(share: float | None, decimals: int = 1) -> str:
    return "\N{EN DASH}" if share is None or math.isnan(share) else f"{share * 100:.{decimals}f}\xa0%"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gprf.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each template is filled once, and folding constants is slow
    )
    environment.filters.update(number=number, percent=percent, plural=plural)
    return environment
