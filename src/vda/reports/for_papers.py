"""Tables as LaTeX and as Markdown, with their intervals and the models' published names."""

import re
from collections.abc import Iterable, Iterator, Mapping

from vda.reports.display import Display

IN_LATEX = {
    **{mark: rf"\{mark}" for mark in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{mark: f"${mark}$" for mark in "<>|"},
    **{"±": r"$\pm$", "γ": r"$\gamma$", "−": "$-$", "[": "{[}", "*": "{*}"},
}
FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"


def latex(tables: Iterable[Display], note: str, names: Mapping[str, str]) -> str:
    """`names` has the published name of each TASK/VARIANT."""

    def cell(text: str) -> str:
        return re.sub(r" (\([^()]*\d to [^()]*\))$", r" {\\scriptsize \1}", _in_latex(text))

    def line(cells: list[str]) -> str:
        return " & ".join(map(cell, cells)) + r" \\"

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        lines += [r"\begin{table*}", r"\centering\small"]
        lines += [rf"\caption{{{_in_latex(_caption(table, note))}}}", rf"\label{{tab:{table.key}}}"]
        lines += [rf"{FITTED}\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule"]
        lines += [line(table.header), r"\midrule", *map(line, _rows(table, names))]
        lines += [r"\midrule", line(table.counts)] if table.counts else []
        lines += [r"\bottomrule", r"\end{tabular}}", r"\end{table*}", ""]
    return "\n".join(lines)


def markdown(tables: Iterable[Display], note: str, names: Mapping[str, str]) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_in_markdown, cells))} |"

    lines = []
    for table in tables:
        lines += [_in_markdown(_caption(table, note)), "", line(table.header)]
        lines += ["|:---|" + "---:|" * (len(table.header) - 1), *map(line, _rows(table, names))]
        lines += [*([line(table.counts)] if table.counts else []), ""]
    return "\n".join(lines)


def _rows(table: Display, names: Mapping[str, str]) -> Iterator[list[str]]:
    for model, (shown, *cells) in zip(table.models, table.rows, strict=True):
        yield [shown.replace(model.partition("/")[2], names.get(model, ""), model in names), *cells]


def _caption(table: Display, note: str) -> str:
    caption = re.sub(r"^Table \d\. ", "", table.title)
    return f"{caption}{f', scored by the rule {table.rule}' * bool(table.rule)}. {note}"


def _in_latex(text: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so such a letter is given by its number."""
    return "".join(
        IN_LATEX.get(mark) or (mark if _is_in_latex(mark) else f"(U+{ord(mark):04X})")
        for mark in " ".join(text.split())
    )


def _is_in_latex(mark: str) -> bool:
    return " " <= mark <= "~" or ("À" <= mark <= "ÿ" and mark not in "ÐðÞþ")


def _in_markdown(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|$&~])", r"\\\1", " ".join(text.split()))
