"""Suggests the flags that would probably make a refused table readable. None is applied."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from vda.datasets.cells import EMBEDDED
from vda.datasets.paths import leaves, names_in, step
from vda.datasets.roles import usual
from vda.datasets.sheets import Sheet, column_name

SAMPLE = 200  # records
_PREDICTED = re.compile(
    r"(model_)?(pred(ict(ion|ed)?)?|response|output|generation|completion)s?|filtered_resps"
    r"|(pred|predicted|model|generated)_(answer|text|label)"
)
_LIKE_AN_ANSWER = re.compile(
    r"(.*_)?(answers?|gold|gt|truth|solution)|correct_.*|answer_(idx|index)"
)
_QUESTION = re.compile(r"[?？]\s*$")
_PICTURE = re.compile(rf"(?i){EMBEDDED.pattern}|\.(png|jpe?g|webp|gif|bmp|tiff?|hei[cf])$")

Leaves = dict[str, list[Any]]  # the plain values at each path


def prediction_columns(sheet: Sheet, plain: Sequence[str]) -> list[str]:
    """The columns that a model wrote. Beside "true_answer", one with a `plain` name is such."""
    names = [name for name in sheet.columns if _PREDICTED.fullmatch(name)]
    is_beside_the_truth = bool({"true_answer", "true_answers"} & sheet.columns.keys())
    return names + [name for name in plain if name in sheet.columns and is_beside_the_truth]


def flag(role: str, path: str) -> str:
    text = f"{role}={path}"
    needs_double_quotes = "'" in text and not re.search(r'["$`\\!]', text)
    return f'--column "{text}"' if needs_double_quotes else f"--column {shlex.quote(text)}"


def advice(sheet: Sheet, role: str, free: list[str], roles: Mapping[str, str]) -> str:
    """Suggest flags for `role` and the other main roles that the table lacks.

    `free` lists the columns that have no role.
    """
    records = [record for _, record in sheet.records[:SAMPLE]]
    found: Leaves = {}
    for name in free:
        found |= leaves(step(sheet.columns[name]), (record.get(name) for record in records))
    if role == "question" and (cure := _advice_for_lists(found, len(records))):
        return cure
    lacking = [
        r for r in ("question", "answer", "image") if r not in roles and role != "prediction"
    ]
    cures = {}
    for one in dict.fromkeys([*lacking, role]):
        paths = _likely_paths(one, found) or (
            _by_elimination(one, found) if "[0]" in sheet.columns else []
        )
        found = {path: values for path, values in found.items() if path not in paths}
        if paths:
            cures[one] = [flag(one, _column_or_path(path, records)) for path in paths[:4]]
    if role not in cures:
        return f"Say which holds the {role} with --column {role}=NAME, or in data.columns"
    if cures[role][1:]:
        return f"Say which holds the {role}, with {' or '.join(cures[role])}"
    return f"Probably this reads it: {' '.join(one for one, *more in cures.values() if not more)}"


def _last_name(path: str) -> str:
    return column_name(path.rstrip("[]").rpartition(".")[2].strip('"'))


def _advice_for_lists(found: Leaves, records: int) -> str:
    """Advice for a table in which each record holds several questions."""
    for path in found:
        above = path.rpartition(".")[0]
        is_asking = usual("question", [_last_name(path)]) or _last_name(path) in ("role", "from")
        if is_asking and above.endswith("[]"):
            *outer, inner = above.removesuffix("[]").split("[].")
            if outer or records == 1:
                flags = [flag("rows", "[].".join(outer or [inner]) + "[]" * (len(outer) > 1))]
                if outer and not usual("conversation", [inner]):
                    flags.append(flag("conversation", inner))
                return f"Probably this reads it: {' '.join(flags)}"
            return _dialog_or_rows(inner)
        if records == 1 and path.endswith("[][]"):
            return f"If the rows are in {path[:-4]}, add {flag('rows', path[:-4])}"
        if (
            records == 1
            and "." in path.replace("[]", ".")
            and usual("question", [_last_name(path.split(".")[0])])
        ):
            return f"If each of its keys holds a whole column, add {flag('rows', 'zip(@)')}"
        if path.endswith("[]") and "." not in path and usual("question", [_last_name(path)]):
            answers = next((p[:-2] for p in found if usual("answer", [_last_name(p)])), "answers")
            both = f"zip({{question: {path[:-2]}, answer: {answers}}})"
            return _dialog_or_rows(both)
    return ""


def _dialog_or_rows(path: str) -> str:
    return (
        f"If each row is a dialog, add {flag('conversation', path)} (if its questions do not "
        "depend on each other, write rows in place of conversation)"
    )


def _likely_paths(role: str, found: Leaves) -> list[str]:
    """The paths that may hold `role`, by name or by content. A model's answer is no true answer."""

    def mostly(path: str, pattern: str | re.Pattern[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, str(v))) for v in found[path]) > len(found[path])

    if role == "prediction":
        texts = [
            p for p in found if isinstance(found[p][0], str) and not _last_name(p).endswith("id")
        ]
        return [path for path in texts if _last_name(path) in ("content", "text")] or texts
    paths = [p for p in found if not any(re.match("pred|model|draft", n) for n in names_in(p))]
    named = [
        path for path in paths if usual(role, [_last_name(path)]) and _last_name(path) != "label"
    ]
    if role == "answer":
        alike = [p for p in paths if _LIKE_AN_ANSWER.fullmatch(_last_name(p))]
        return (
            named
            or [p for p in alike if not isinstance(found[p][0], bool)]
            or _tagged_answer(paths, found)
        )
    pattern = {"question": _QUESTION, "image": _PICTURE}.get(role)
    by_content = [path for path in paths if pattern and mostly(path, pattern)]
    return [path for path in named if path in by_content] or named or by_content


def _tagged_answer(paths: list[str], found: Leaves) -> list[str]:
    """The answer's path in a labelling tool's export: the value of a list item named "answer"."""
    for tag in (path for path in paths if "answer" in found[path] and "[]." in path):
        items, _, key = tag.rpartition("[].")
        values = [p for p in paths if p.startswith(f"{items}[].value")]
        for value in values[:1] * (len(values) == 1):
            found[path := f"{items}[?{key}=='answer']{value[len(items) :]}"] = found[value]
            return [path]
    return []


def _by_elimination(role: str, found: Leaves) -> list[str]:
    """The path for `role` in a row with no column names.

    The only text that is left is the answer, and the only number is the image's id.
    """
    kind = {"answer": str, "image": int}.get(role)
    paths = [p for p, values in found.items() if type(values[0]) is kind]
    paths = [path for path in paths if not _PICTURE.search(str(found[path][0]))]
    return paths if len(paths) == 1 else []


def _column_or_path(path: str, records: list[dict[str, Any]]) -> str:
    """The column's name if `path` is a whole column of lists, or else `path` itself."""
    name = path.removesuffix("[]").strip('"')
    return name if any(column_name(name) in record for record in records) else path
