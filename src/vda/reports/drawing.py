"""The style and the helper functions that all figures share."""

import io
import textwrap
import warnings
from collections.abc import Iterable
from pathlib import Path

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from vda.files import write_bytes
from vda.reports.fonts import add_missing_fonts

COLORS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555555", "#8c6d31")
EMPTY = "nothing to draw"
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


def save(figure: Figure, title: str, note: str, path: Path, *, is_empty: bool = False) -> None:
    """Save the figure as PNG and as PDF. `note` names the data and the seeds."""
    lines = textwrap.wrap(note, int(13 * figure.get_figwidth()))
    figure.suptitle("\n".join([title, *lines]), fontsize=10)
    png, pdf = as_png_and_pdf(figure, {"Comment": EMPTY} if is_empty else {})
    write_bytes(path, png)
    write_bytes(path.with_suffix(".pdf"), pdf)


def as_png_and_pdf(figure: Figure, notes: dict[str, str]) -> tuple[bytes, bytes]:
    """The PDF has no date, so that equal figures are equal files, and no Type 3 font."""
    add_missing_fonts(figure)
    png, pdf = io.BytesIO(), io.BytesIO()
    with warnings.catch_warnings(), mpl.rc_context({"pdf.fonttype": 42}):
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(png, format="png", dpi=120, metadata=notes)
        figure.savefig(pdf, format="pdf", dpi=120, metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()


def save_empty(title: str, reason: str, path: Path) -> None:
    """Save a placeholder, since a job must always write its figure. The page leaves it out."""
    save(new_figure(7, 1), title, reason, path, is_empty=True)


def is_empty(path: Path) -> bool:
    with Image.open(path) as image:
        return image.info.get("Comment") == EMPTY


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
