"""`vda predict`: a model's answers to a file of questions or dialogs."""

import csv
import hashlib
import io
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from vda.datasets.picture_index import PictureIndex
from vda.datasets.pictures import list_pictures, require_readable
from vda.datasets.unlabelled import Unlabelled, locate
from vda.datasets.visdial import Dialog, Round
from vda.errors import InputError
from vda.files import as_text, require_room, write_bytes
from vda.inference.answerer import Answerer
from vda.inference.pictures import Seen
from vda.inference.replies import Reply, Request
from vda.nn.batches import Asked
from vda.progress import track

OUTPUTS = (".csv", ".jsonl")
PICTURES_AT_ONCE = 16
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
    replies: dict[int, dict[int, Reply]] = {}
    chunks = [*_chunks(pictures)]
    for chunk in track(chunks, "predict", len(chunks)):
        seen = {picture: model.look(picture) for picture in {pictures[n] for n in chunk}}
        about = [(dialogs[n], seen[pictures[n]]) for n in chunk]
        replies.update(zip(chunk, _answered(model, about, asked.file.answers), strict=True))
    records = _records(asked, replies)
    _require_replaceable(output)  # again, since hours may have passed
    write_bytes(output.resolve(), content := _encoded(records, output))
    write_bytes(_seal(output), f"{hashlib.sha256(content).hexdigest()}\n".encode())
    return len(records)


def _records(asked: Unlabelled, replies: dict[int, dict[int, Reply]]) -> list[Record]:
    """With all that `vda score` needs of the file, in the columns that some row fills."""
    found: list[tuple[Record, Record]] = []
    has_sides = any(dialog.side for dialog in asked.file.dialogs)
    has_several = any(t.row.answers[1:] for d in asked.file.dialogs for t in d.rounds)
    for number, dialog in enumerate(asked.file.dialogs):
        name: Record = {"dialog": dialog.name or number + 1}
        name = {"question_id": asked.ids[number]} if asked.ids else name
        for r, reply in replies[number].items():
            row = (turn := dialog.rounds[r]).row
            about = name | {"image": dialog.image, "round": r + 1, "question": turn.question}
            said = {"answer": reply.answer, "score": round(reply.scores[reply.answer], 4)}
            truth = {
                "true_answer": turn.answer,
                "true_answers": [*row.answers] if has_several else [],
                "options": [*row.options],
                "question_id": row.id,
                "split": (dialog.side or "train") * has_sides,
                "answer_type": row.categories.get("answer_type", ""),
            }
            found.append((about | said, truth))
    filled = [key for key in found[0][1] if any(truth[key] for _, truth in found)]
    return [record | {key: truth[key] for key in filled} for record, truth in found]


def _chunks(pictures: list[Path | None]) -> Iterator[list[int]]:
    """Of dialogs, by picture, so that each picture is read once and few are held at a time."""
    by_picture = defaultdict(list)
    for n, picture in enumerate(pictures):
        by_picture[picture].append(n)
    groups = [*by_picture.values()]
    for start in range(0, len(groups), PICTURES_AT_ONCE):
        yield [*chain(*groups[start : start + PICTURES_AT_ONCE])]


def _answered(
    model: Answerer, about: list[tuple[Dialog, Seen]], texts: list[str]
) -> list[dict[int, Reply]]:
    """Round by round. Later ones read the file's answer where it gives one, or else the model's.

    The history that comes with a question is not asked.
    """
    replies: list[dict[int, Reply]] = [{} for _ in about]

    def posed(turn: Round) -> str:
        return turn.posed if model.replies.model.reads_options else turn.question

    for r in range(max(len(dialog.rounds) for dialog, _ in about)):
        requests = {}
        for n, (dialog, seen) in enumerate(about):
            if r < len(dialog.rounds) and not (turn := dialog.rounds[r]).row.is_context:
                history = [
                    (posed(one), one.answer or (replies[n][k].answer if k in replies[n] else ""))
                    for k, one in enumerate(dialog.rounds[:r])
                ]
                offered = turn.options if model.task == "dialog" else None
                candidates = None if offered is None else [texts[row] for row in offered]
                requests[n] = Request(seen, Asked(posed(turn), dialog.caption, history), candidates)
        for n, reply in zip(requests, model.replies([*requests.values()]), strict=True):
            replies[n][r] = replace(reply, scores={reply.answer: reply.scores[reply.answer]})
    return replies


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _encoded(records: list[Record], path: Path) -> bytes:
    if not _is_csv(path):
        return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()
    writer = csv.writer(text := io.StringIO())
    writer.writerow(records[0])
    for record in records:
        cells = record.values()
        writer.writerow(
            json.dumps(c, ensure_ascii=False) if type(c) is list else as_text(c) for c in cells
        )
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel would not read UTF-8
