"""What the figures share."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vda.files import atomic

COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555555", "#8c6d31")
RIGHT, WRONG = "#00694d", "#b23c00"

# Users' text stays text: a dollar sign starts no formula.
styled = mpl.rc_context(
    {
        "text.parse_math": False,
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=COLORS),
        "legend.frameon": False,
    }
)


def new_figure(width: float, height: float) -> Figure:
    return Figure((max(width, 7), height), layout="constrained")


def save(figure: Figure, title: str, note: str, path: Path) -> None:
    """`note` names the data and the seeds."""
    lines = textwrap.wrap(note, int(13 * figure.get_figwidth()))
    figure.suptitle("\n".join([title, *lines]), fontsize=10)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=120)


def save_empty(title: str, reason: str, path: Path) -> None:
    save(new_figure(7, 1), title, reason, path)


def short(text: str, length: int = 44) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def write_lines(axes: Axes, lines: Iterable[tuple[str, str]], top: float = -0.03) -> None:
    """Coloured lines of text, from `top` down."""
    for number, (text, color) in enumerate(lines):
        axes.annotate(
            text,
            (0, top),
            (0, -11.5 * number),
            xycoords="axes fraction",
            textcoords="offset points",
            va="top",
            color=color,
            fontsize=8,
        )
