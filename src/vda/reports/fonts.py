"""Fonts for users' text in a figure, since matplotlib's own font has no Chinese, for example."""

from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from vda.progress import say

USUAL = "DejaVu Sans"


def add_missing_fonts(figure: Figure) -> None:
    """Add installed fonts for missing letters. matplotlib's own list may be out of date."""
    texts = figure.findobj(Text)
    letters = {letter for text in texts for letter in text.get_text() if letter.isprintable()}
    if not (missing := _lacking(font_manager.findfont(USUAL), letters)):
        return
    families = [USUAL]
    for path in sorted(font_manager.findSystemFonts(), key=lambda p: ("Regular" not in p, p)):
        with suppress(OSError, RuntimeError, ValueError, NotImplementedError):
            if (left := _lacking(path, missing)) != missing:
                font_manager.fontManager.addfont(path)
                families, missing = [*families, FT2Font(path).family_name], left
    for text in texts:
        text.set_fontfamily(families)
    if missing:
        say(
            f"warning: no installed font has {''.join(sorted(missing)):.10}, so a figure shows "
            "boxes. Install one, such as Debian's fonts-noto-cjk, delete the figure, and run again."
        )


def _lacking(path: str, letters: set[str]) -> set[str]:
    font = FT2Font(path)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
