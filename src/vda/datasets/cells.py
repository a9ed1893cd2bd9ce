"""What one cell holds: text, a list or an image."""

import ast
import hashlib
import json
import re
from base64 import b64decode
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from vda.datasets.records import Fault, require_whole

# An embedded image is replaced by a name with its hash, so rows that repeat one share it.
EMBEDDED = re.compile("embedded:[0-9a-f]{16}")
# How a data URL starts, or PNG, JPEG, GIF, WebP, TIFF, BMP, HEIC or AVIF in base64.
ENCODED = (
    r"data:image/[\w.+-]+;base64,|(?<![\w+/])"
    r"(?=iVBORw0KGg|\\?/9j\\?/|R0lGOD|UklGR|SUkqA|TU0AK|Qk[0-3].{5}AAAA|AAAA.GZ0eXB)"
)
_BASE64 = re.compile(rf"(?:{ENCODED})([A-Za-z0-9+/]{{32,}}(?:\r?\n[A-Za-z0-9+/]+)*)=*")
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d[\d.]*""")
_STARTS_A_LIST = re.compile(r"""\s*\[\s*(['"{]|-?\d.*[, ].*\]$|\]$)""")
_NESTED = re.compile(r"\s*(\{|\[\s*[\[{(])")
AS_A_LIST = 'Write one or more as ["a", "b"], or in the columns answer_1, answer_2 and so on'


class Number(str):
    """A number that the file has without quotes, kept as it is written."""


class Broken(str):
    """What a workbook has in place of a value: an error, or a formula with no saved result."""

    cell: str


def cell_text(name: str, value: Any) -> str:
    if isinstance(value, str):
        if value.isascii():
            return value.strip()
        require_whole(name, value)
        return normalize("NFC", value).strip().replace("\xa0", "\xa0" if name == "image" else " ")
    if isinstance(value, list | dict | bytes):
        raise Fault(f'"{name}" is {value!r:.40}. Make it text')
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def cell_list(name: str, cell: Any) -> list[Any]:
    """The list in a cell, as JSON, pandas or NumPy writes it. NumPy writes no commas."""
    if not (isinstance(cell, str) and _STARTS_A_LIST.match(cell)):
        return cell if isinstance(cell, list) else [cell]
    if isinstance(found := nested(cell), list):
        return found
    raise Fault(f'"{name}" starts like a list, but is not a valid one. {AS_A_LIST}')


def nested(cell: Any) -> Any:
    """The list or object that a text cell encodes, or else the cell unchanged."""
    if not (isinstance(cell, str) and cell.lstrip().startswith(("[", "{"))):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_float=Number)
    with suppress(ValueError, SyntaxError, RecursionError, TypeError, MemoryError):
        if _NESTED.match(cell):
            return ast.literal_eval(cell.strip())
        if re.fullmatch(r"\[[,\s]*\]", _ITEM.sub("", cell.strip())):
            return [
                ast.literal_eval(x) if x[0] in "'\"" else Number(x) for x in _ITEM.findall(cell)
            ]
    return cell


def is_empty(cell: Any) -> bool:
    return cell in (None, [], {}) or (isinstance(cell, str) and cell.strip() in ("", "[]", "{}"))


def picture_named(cell: Any) -> str:
    """The image that a cell names as text, in a list, or in an object with a path or a URL.

    Several images are returned one per line.
    """
    if isinstance(cell, str) and (inside := EMBEDDED.findall(cell)):
        cell = inside[0] if len(inside) == 1 else inside
    if isinstance(cell := nested(cell), list | tuple):
        return "\n".join(dict.fromkeys(filter(None, map(picture_named, cell))))
    if isinstance(cell, dict):
        keys = "bytes", "data", "path", "url", "file_name", "filename"
        return picture_named(next(filter(None, map(cell.get, keys)), None))
    return cell_text("image", cell)


def name_for(picture: bytes) -> str:
    return f"embedded:{hashlib.sha256(picture).hexdigest()[:16]}"


def without_pictures(cell: Any, found: dict[str, bytes]) -> Any:
    """The cell with each base64 image, at any depth, replaced by its name and added to `found`."""

    def take(match: re.Match[str]) -> str:
        try:
            picture = b64decode(f"{match[1]}==")
        except ValueError:  # truncated; opening the image will report it
            picture = b""
        found[name := name_for(picture)] = picture
        return name

    if isinstance(cell, list):
        return [without_pictures(item, found) for item in cell]
    if isinstance(cell, dict):
        return {key: without_pictures(item, found) for key, item in cell.items()}
    return _BASE64.sub(take, cell) if type(cell) is str and len(cell) > 40 else cell
