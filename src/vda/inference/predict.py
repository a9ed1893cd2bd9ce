"""`vda predict`: a model's answers to a file of questions or dialogs."""

import csv
import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from vda.datasets.picture_index import PictureIndex
from vda.datasets.pictures import list_pictures, require_readable
from vda.datasets.unlabelled import Unlabelled, locate
from vda.datasets.visdial import Dialog
from vda.errors import InputError
from vda.files import as_text, require_room, write_bytes
from vda.inference.answerer import Answerer
from vda.inference.pictures import Seen
from vda.progress import track

OUTPUTS = (".csv", ".jsonl")
COLUMNS = [
    [name, "image", "round", "question", "answer", "score"] for name in ("dialog", "question_id")
]
Record = dict[str, Any]


def require_writable(output: Path, source: Path) -> None:
    if output.suffix.lower() not in OUTPUTS or output.is_dir():
        raise InputError(f"{output} is no file that ends in {' or '.join(OUTPUTS)}. Name one.")
    require_room(output)
    if output.resolve() == source.resolve():
        raise InputError(f"{output} is the input. Name another file with --output.")
    _require_replaceable(output)


def _require_replaceable(output: Path) -> None:
    if os.path.lexists(output) and not _is_earlier_output(output):
        raise InputError(
            f"{output} exists, and is not as `vda predict` wrote it. Move it away, or name "
            "another file with --output."
        )


def _is_earlier_output(path: Path) -> bool:
    """By its hash. One that has none must have our columns, and the bytes that we would write."""
    with suppress(OSError, ValueError, TypeError, RecursionError, csv.Error):
        if path.is_file():
            content = path.read_bytes()
            if _seal(path).exists():
                return hashlib.sha256(content).hexdigest() == _seal(path).read_text().strip()
            lines = io.StringIO(content.decode("utf-8-sig"), newline="")
            records = list(csv.DictReader(lines) if _is_csv(path) else map(json.loads, lines))
            if records and all(list(record) in COLUMNS for record in records):
                scored = [r | {"score": round(float(r["score"]), 4)} for r in records]
                return _encoded(scored, path) == content
    return False


def _seal(output: Path) -> Path:
    """Holds the hash of an output, which tells it from one whose answers were corrected."""
    real = output.resolve()
    return real.with_name(f".{real.name}.vda")


def predict(model: Answerer, asked: Unlabelled, images: Path, output: Path) -> int:
    """Returns the number of questions."""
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
    look, records = lru_cache(1024)(model.look), []
    for number, (dialog, picture) in enumerate(
        track(zip(dialogs, pictures, strict=True), "predict", len(dialogs))
    ):
        name: Record = {"dialog": dialog.name or number + 1}
        name = {"question_id": asked.ids[number]} if asked.ids else name
        rounds = _answered(model, dialog, look(picture), asked.file.answers)
        records += [name | {"image": dialog.image} | record for record in rounds]
    truths = [turn.answer for dialog in dialogs for turn in dialog.rounds]
    if any(truths):
        records = [r | {"true_answer": truth} for r, truth in zip(records, truths, strict=True)]
    _require_replaceable(output)  # again, since hours may have passed
    write_bytes(output.resolve(), content := _encoded(records, output))
    write_bytes(_seal(output), f"{hashlib.sha256(content).hexdigest()}\n".encode())
    return len(records)


def _answered(model: Answerer, dialog: Dialog, seen: Seen, texts: list[str]) -> Iterator[Record]:
    """Later rounds read the file's answer where it gives one, and otherwise the model's."""
    history: list[tuple[str, str]] = []
    for number, turn in enumerate(dialog.rounds, 1):
        offered = turn.options if model.task == "dialog" else None
        candidates = None if offered is None else [texts[n] for n in offered]
        reply = model.ask(
            seen, turn.question, caption=dialog.caption, history=history, candidates=candidates
        )
        history.append((turn.question, turn.answer or reply.answer))
        score = round(reply.scores[reply.answer], 4)
        yield {"round": number, "question": turn.question, "answer": reply.answer, "score": score}


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _encoded(records: list[Record], path: Path) -> bytes:
    if not _is_csv(path):
        return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()
    writer = csv.writer(text := io.StringIO())
    writer.writerow(records[0])
    writer.writerows(map(as_text, record.values()) for record in records)
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel would not read UTF-8
