"""`vda predict`: a model's answers to a file of questions or dialogs."""

import csv
import hashlib
import io
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from vda.datasets.picture_index import PictureIndex
from vda.datasets.pictures import list_pictures, require_readable
from vda.datasets.unlabelled import Unlabelled, locate
from vda.errors import InputError
from vda.files import as_text, require_room, write_bytes
from vda.inference.answerer import Answerer
from vda.inference.answering import Answering, Place
from vda.inference.journal import Journal, Prediction

OUTPUTS = (".csv", ".jsonl")
Record = dict[str, Any]


def require_writable(output: Path, source: Path) -> None:
    if output.suffix.lower() not in OUTPUTS or output.is_dir():
        raise InputError(f"{output} is no file that ends in {' or '.join(OUTPUTS)}. Name one.")
    require_room(output)
    if output.resolve() == source.resolve():
        raise InputError(f"{output} is the input. Name another file with --output.")
    _require_replaceable(output)


def _require_replaceable(output: Path) -> str:
    """Returns the hash of the earlier output, or "" if there is none."""
    if not os.path.lexists(output):
        return ""
    with suppress(OSError, ValueError):
        sealed = _seal(output).read_text().split()
        if output.is_file() and (found := _sha256(output.read_bytes())) in sealed:
            return found
    raise InputError(
        f"{output} exists, and is not as `vda predict` wrote it. Move it away, or name "
        "another file with --output."
    )


def _write(output: Path, content: bytes) -> None:
    """The seal comes first and names both outputs, so a kill between the writes does no harm."""
    earlier = _require_replaceable(output)  # again, since hours may have passed
    write_bytes(_seal(output), f"{_sha256(content)}\n{earlier}".encode())
    write_bytes(output.resolve(), content)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _seal(output: Path) -> Path:
    """Holds the hash of an output, which tells it from one whose answers were corrected."""
    real = output.resolve()
    return real.with_name(f".{real.name}.vda")


def predict(
    model: Answerer, fingerprint: str, asked: Unlabelled, images: Path, output: Path
) -> int:
    """Returns the number of questions. `fingerprint` is the model's."""
    dialogs = asked.file.dialogs
    pictures: list[Path | None] = [None] * len(dialogs)
    if model.sees:
        if not images.is_dir():
            raise InputError(f"{images} is no folder. Name that of the pictures with --images.")
        named = {Path(dialog.image) for dialog in dialogs if isinstance(dialog.image, str)}
        outside = (path for path in named if path.is_absolute() or ".." in path.parts)
        found = [path.as_posix() for path in outside if (images / path).is_file()]
        cure = f"Put it under {images.absolute()}, or name its folder with --images"
        beside = Path(os.path.relpath(asked.file.path.parent, images)).as_posix()
        keys = locate(asked, PictureIndex(list_pictures(images, ["."]) + found, cure), beside)
        require_readable(images / key for key in dict.fromkeys(keys))
        pictures = [images / key for key in keys]
    journal = Journal(output, fingerprint)
    records = _records(asked, Answering(model, asked.file, pictures, journal).run())
    _write(output, _encoded(records, output))
    journal.remove()
    return len(records)


def _records(asked: Unlabelled, predictions: dict[Place, Prediction]) -> list[Record]:
    """With all that `vda score` needs of the file, in the columns that some row fills."""
    found: list[tuple[Record, Record]] = []
    has_sides = any(dialog.side for dialog in asked.file.dialogs)
    has_several = any(t.row.answers[1:] for d in asked.file.dialogs for t in d.rounds)
    for (number, r), (answer, score) in sorted(predictions.items()):
        dialog = asked.file.dialogs[number]
        name: Record = {"dialog": dialog.name or number + 1}
        name = {"question_id": asked.ids[number]} if asked.ids else name
        row = (turn := dialog.rounds[r]).row
        about = name | {"image": dialog.image, "round": r + 1, "question": turn.question}
        truth = {
            "true_answer": turn.answer,
            "true_answers": [*row.answers] if has_several else [],
            "options": [*row.options],
            "question_id": row.id,
            "split": (dialog.side or "train") * has_sides,
            "answer_type": row.categories.get("answer_type", ""),
        }
        found.append((about | {"answer": answer, "score": round(score, 4)}, truth))
    filled = [key for key in found[0][1] if any(truth[key] for _, truth in found)]
    return [record | {key: truth[key] for key in filled} for record, truth in found]


def _encoded(records: list[Record], path: Path) -> bytes:
    if path.suffix.lower() != ".csv":
        return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()
    writer = csv.writer(text := io.StringIO())
    writer.writerow(records[0])
    for record in records:
        cells = record.values()
        writer.writerow(
            json.dumps(c, ensure_ascii=False) if type(c) is list else as_text(c) for c in cells
        )
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel would not read UTF-8
