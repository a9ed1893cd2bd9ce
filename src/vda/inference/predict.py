"""`vda predict`: a model's answers to a file of questions or dialogs."""

import csv
import io
import json
import os
from pathlib import Path
from typing import Any

from vda.asking.answering import Answering, count_faults, failure_of
from vda.asking.dialogs import asked_in, open_images
from vda.asking.requests import Reply, Request, Shown
from vda.asking.store import Store
from vda.datasets.picture_index import PictureIndex
from vda.datasets.pictures import list_pictures
from vda.datasets.rounds import Place
from vda.datasets.unlabelled import Unlabelled, locate
from vda.datasets.visdial import DialogFile
from vda.errors import InputError
from vda.files import as_text
from vda.inference.answerer import Answerer
from vda.progress import say
from vda.sealed import require_replaceable, write_sealed

COMMAND = "vda predict"
OUTPUTS = (".csv", ".jsonl")
Record = dict[str, Any]


def require_writable(output: Path, source: Path) -> None:
    if output.suffix.lower() not in OUTPUTS or output.is_dir():
        raise InputError(f"{output} is not a file that ends in {' or '.join(OUTPUTS)}. Name one.")
    if output.resolve() == source.resolve():
        raise InputError(f"{output} is the input. Name another file with --output.")
    require_replaceable(output, COMMAND)


def predict(answerer: Answerer, store: Store, asked: Unlabelled, images: Path, output: Path) -> int:
    """Write the answers to `output`, and return the number of questions."""
    model, shown = answerer.model, [tuple[Shown, ...]() for _ in asked.file.dialogs]
    if model.sees:
        opened = open_images(images, keys := _image_keys(asked, images))
        shown = [(opened[key],) for key in keys]
    requests = _requests(answerer, asked.file, shown)
    answering = Answering(model, store, [*requests.values()])
    if answering.kept:
        say(f"Going on where it stopped: {answering.kept:,} of {len(requests):,} answers are kept.")
    elif store.path and store.path.exists():
        say("The model or the input has changed since it stopped, so it starts again.")
    if model.is_remote:
        say(f"{answering.due:,} requests go to {model.name}.")
    replies = answering.run("predict")
    if failure := failure_of(model.name, replies):
        raise failure
    for fault, count in count_faults(replies).items():
        if count:
            say(f"warning: {count:,} of the {len(replies):,} answers were {fault}.")
    records = _records(asked, dict(zip(requests, replies, strict=True)))
    write_sealed(output, _encoded(records, output), COMMAND)
    return len(records)


def _image_keys(asked: Unlabelled, images: Path) -> list[str]:
    """Each dialog's image, by its path from `images`."""
    if not images.is_dir():
        raise InputError(f"{images} is not a folder. Name the image folder with --images.")
    named = {Path(dialog.image) for dialog in asked.file.dialogs if isinstance(dialog.image, str)}
    outside = (path for path in named if path.is_absolute() or ".." in path.parts)
    found = [path.as_posix() for path in outside if (images / path).is_file()]
    cure = f"Put it under {images.absolute()}, or name its folder with --images"
    beside = Path(os.path.relpath(asked.file.path.parent, images)).as_posix()
    return locate(asked, PictureIndex(list_pictures(images, ["."]) + found, cure), beside)


def _requests(
    answerer: Answerer, file: DialogFile, shown: list[tuple[Shown, ...]]
) -> dict[Place, Request]:
    """A request per round. Its history has the file's answers, or else the model's own."""
    found, is_dialog = dict[Place, Request](), answerer.task == "dialog"
    for d, dialog in enumerate(file.dialogs):
        for r, turn in enumerate(dialog.rounds):
            if turn.row.is_context:  # the history that comes with a question
                continue
            history = dialog.rounds[:r] if is_dialog else []
            asked = asked_in(dialog, history, turn, answerer.task, answerer.model)
            own = {
                k: found[d, k]
                for k, one in enumerate(history)
                if (d, k) in found and not one.answer
            }
            offered = turn.options if is_dialog and answerer.model.can_rank else None
            candidates = None if offered is None else [file.answers[row] for row in offered]
            asked = asked if is_dialog else asked._replace(caption="")
            found[d, r] = Request(shown[d], asked, candidates, own)
    return found


def _records(asked: Unlabelled, replies: dict[Place, Reply]) -> list[Record]:
    """The output rows, with the fields that `vda score` needs. Empty columns are left out."""
    found: list[tuple[Record, Record]] = []
    has_splits = any(dialog.side for dialog in asked.file.dialogs)
    has_several = any(t.row.answers[1:] for d in asked.file.dialogs for t in d.rounds)
    for (number, r), reply in replies.items():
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
            "split": (dialog.side or "train") * has_splits,
            "answer_type": row.categories.get("answer_type", ""),
        }
        score = round(reply.scores[reply.answer], 4) if reply.scores else None
        found.append((about | {"answer": reply.answer, "score": score}, truth))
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
    return text.getvalue().encode("utf-8-sig")  # Excel needs the byte order mark to read UTF-8
