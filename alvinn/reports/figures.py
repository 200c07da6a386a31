"""What every plot shares. Figures are made without pyplot, so no display or global state is involved."""

import io
from typing import TYPE_CHECKING, Any

from sim.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind people can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
BLUE, ORANGE = COLOURS[:2]


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (9, 4), **grid: Any
) -> tuple["Figure", Any]:
    """A figure and a flat array of its axes."""
    from matplotlib.figure import Figure

    figure = Figure(size, dpi=110, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **grid).ravel()
    for each in axes:
        each.set_prop_cycle(color=COLOURS)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label(name: str) -> str:
    """Shorten and escape a name that a user chose, so that Matplotlib does not read it as a formula."""
    return printable(name)[:40].replace("$", r"\$")


def as_png(figure: "Figure") -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png")
    return buffer.getvalue()
