"""The flags that would probably make a refused table readable. None is taken unasked."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from vda.datasets.cells import EMBEDDED
from vda.datasets.paths import leaves, names_in, step
from vda.datasets.roles import usual
from vda.datasets.sheets import Sheet, column_name

SAMPLE = 200  # records
PREDICTED = re.compile(
    r"(model_)?(pred(ict(ion|ed)?)?|response|output|generation|completion)s?|filtered_resps"
    r"|(pred|predicted|model|generated)_(answer|text|label)"
)
_LIKE_AN_ANSWER = re.compile(
    r"(.*_)?(answers?|gold|gt|truth|solution)|correct_.*|answer_(idx|index)"
)
_QUESTION = re.compile(r"[?？]\s*$")
_PICTURE = re.compile(rf"(?i){EMBEDDED.pattern}|\.(png|jpe?g|webp|gif|bmp|tiff?|hei[cf])$")

Leaves = dict[str, list[Any]]  # the plain values at each path


def flag(role: str, path: str) -> str:
    text = f"{role}={path}"
    needs_double_quotes = "'" in text and not re.search(r'["$`\\!]', text)
    return f'--column "{text}"' if needs_double_quotes else f"--column {shlex.quote(text)}"


def advice(sheet: Sheet, role: str, free: list[str], roles: Mapping[str, str]) -> str:
    """For `role`, and for the other main ones that the table lacks. `free` columns have none."""
    records = [record for _, record in sheet.records[:SAMPLE]]
    found: Leaves = {}
    for name in free:
        found |= leaves(step(sheet.columns[name]), (record.get(name) for record in records))
    if role == "question" and (cure := _for_lists(found, len(records))):
        return cure
    lacking = [
        r for r in ("question", "answer", "image") if r not in roles and role != "prediction"
    ]
    cures = {}
    for one in dict.fromkeys([*lacking, role]):
        paths = _likely(one, found) or (
            _by_elimination(one, found) if "[0]" in sheet.columns else []
        )
        found = {path: values for path, values in found.items() if path not in paths}
        if paths:
            cures[one] = [flag(one, _whole(path, records)) for path in paths[:4]]
    if role not in cures:
        return f"Say which holds the {role} with --column {role}=NAME, or in data.columns"
    if cures[role][1:]:
        return f"Say which holds the {role}, with {' or '.join(cures[role])}"
    return f"Probably this reads it: {' '.join(one for one, *more in cures.values() if not more)}"


def _last(path: str) -> str:
    return column_name(path.rstrip("[]").rpartition(".")[2].strip('"'))


def _for_lists(found: Leaves, records: int) -> str:
    """Where each record holds several questions."""
    for path in found:
        above = path.rpartition(".")[0]
        is_asking = usual("question", [_last(path)]) or _last(path) in ("role", "from")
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
            and usual("question", [_last(path.split(".")[0])])
        ):
            return f"If each of its keys holds a whole column, add {flag('rows', 'zip(@)')}"
        if path.endswith("[]") and "." not in path and usual("question", [_last(path)]):
            answers = next((p[:-2] for p in found if usual("answer", [_last(p)])), "answers")
            both = f"zip({{question: {path[:-2]}, answer: {answers}}})"
            return _dialog_or_rows(both)
    return ""


def _dialog_or_rows(path: str) -> str:
    return (
        f"If each row is a dialog, add {flag('conversation', path)} (if its questions do not "
        "depend on each other, write rows in place of conversation)"
    )


def _likely(role: str, found: Leaves) -> list[str]:
    """By their names, or by what they hold. An answer that a model gave is no true one."""

    def mostly(path: str, pattern: str | re.Pattern[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, str(v))) for v in found[path]) > len(found[path])

    if role == "prediction":
        texts = [p for p in found if isinstance(found[p][0], str) and not _last(p).endswith("id")]
        return [path for path in texts if _last(path) in ("content", "text")] or texts
    paths = [p for p in found if not any(re.match("pred|model|draft", n) for n in names_in(p))]
    named = [path for path in paths if usual(role, [_last(path)]) and _last(path) != "label"]
    if role == "answer":
        alike = [p for p in paths if _LIKE_AN_ANSWER.fullmatch(_last(p))]
        return (
            named
            or [p for p in alike if not isinstance(found[p][0], bool)]
            or _tagged(paths, found)
        )
    pattern = {"question": _QUESTION, "image": _PICTURE}.get(role)
    by_content = [path for path in paths if pattern and mostly(path, pattern)]
    return [path for path in named if path in by_content] or named or by_content


def _tagged(paths: list[str], found: Leaves) -> list[str]:
    """As labelling tools export it: an item of a list that has the name "answer", and a value."""
    for tag in (path for path in paths if "answer" in found[path] and "[]." in path):
        items, _, key = tag.rpartition("[].")
        values = [p for p in paths if p.startswith(f"{items}[].value")]
        for value in values[:1] * (len(values) == 1):
            found[path := f"{items}[?{key}=='answer']{value[len(items) :]}"] = found[value]
            return [path]
    return []


def _by_elimination(role: str, found: Leaves) -> list[str]:
    """In a row with no names, the only text that is left is the answer, and the only number the id
    of the image."""
    kind = {"answer": str, "image": int}.get(role)
    paths = [p for p, values in found.items() if type(values[0]) is kind]
    paths = [path for path in paths if not _PICTURE.search(str(found[path][0]))]
    return paths if len(paths) == 1 else []


def _whole(path: str, records: list[dict[str, Any]]) -> str:
    """A column that holds a list goes by its name."""
    name = path.removesuffix("[]").strip('"')
    return name if any(column_name(name) in record for record in records) else path
