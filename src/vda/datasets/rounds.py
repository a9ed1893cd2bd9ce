"""Files that say something about single rounds of dialogs: relevance, references and ranks.

Each file is a list of records with `image_id` (or `image`) and a 1-based `round_id`.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vda.datasets.records import Fault, field, numbered, parse_each, read_list
from vda.datasets.visdial import DialogFile, Round
from vda.errors import InputError

T = TypeVar("T")
Place = tuple[int, int]  # (dialog, round), both counted from 0

CONTEXT_FREE = -1


def read_relevance(path: Path, file: DialogFile) -> dict[Place, np.ndarray]:
    """Dense annotations: a relevance for each option."""

    def parse(record: Any, turn: Round) -> np.ndarray:
        key = "relevance" if "relevance" in record else "gt_relevance"
        values = _one_per_option(record, key, turn)
        if not all(type(value) in (int, float) and 0 <= value <= 1 for value in values):
            raise Fault(f'"{key}" is wrong. Use numbers from 0 to 1')
        return np.array(values, np.float32)

    return _read(path, file, parse)


def read_references(path: Path, file: DialogFile) -> dict[Place, int]:
    """The history entry that a question needs: 0 is the caption, and n is round n."""

    def parse(record: Any, turn: Round) -> int:
        if record.get("needs", 0) is None:
            return CONTEXT_FREE
        if not 0 <= (entry := field(record, "needs", int)) < record["round_id"]:
            raise Fault(f'"needs" is {entry}. Use an earlier round, 0 for the caption, or null')
        return entry

    return _read(path, file, parse)


def read_ranks(path: Path, file: DialogFile) -> dict[Place, np.ndarray]:
    """A challenge submission: the rank of each option, for every round of `file`."""

    def parse(record: Any, turn: Round) -> np.ndarray:
        ranks = _one_per_option(record, "ranks", turn)
        numeric = all(type(rank) in (int, float) for rank in ranks)
        if not numeric or sorted(ranks) != list(range(1, len(ranks) + 1)):
            raise Fault(f'"ranks" is wrong. Use each of 1 to {len(ranks)} once, with 1 the best')
        return np.array(ranks, np.int64)

    found = _read(path, file, parse)
    missing = [
        f"round {r + 1} of image {dialog.image}"
        for d, dialog in enumerate(file.dialogs)
        for r in range(len(dialog.rounds))
        if (d, r) not in found
    ]
    if missing:
        raise InputError(
            f"{path} lacks {len(missing):,} rounds, first {missing[0]}. Rank them all."
        )
    return found


def _read(path: Path, file: DialogFile, parse: Callable[[Any, Round], T]) -> dict[Place, T]:
    dialog_of = {dialog.image: d for d, dialog in enumerate(file.dialogs)}
    dialogs_about = Counter(dialog.image for dialog in file.dialogs)
    found: dict[Place, T] = {}

    def parse_record(record: Any) -> None:
        number = field(record, "round_id", int)
        image = field(record, "image", str) if "image" in record else field(record, "image_id", int)
        if dialogs_about[image] != 1:
            raise Fault(
                f"{file.path.name} has {dialogs_about[image]} dialogs about image {image}, not "
                "one. Check that the two files belong together"
            )
        rounds = file.dialogs[dialog_of[image]].rounds
        if not 1 <= number <= len(rounds):
            raise Fault(f'"round_id" is {number}, out of range. Use 1 to {len(rounds)}')
        if (place := (dialog_of[image], number - 1)) in found:
            raise Fault(f"round {number} of image {image} occurs twice. Remove one")
        found[place] = parse(record, rounds[number - 1])

    parse_each(path, numbered("record", read_list(path)), parse_record)
    return found


def _one_per_option(record: Any, key: str, turn: Round) -> list[Any]:
    if turn.options is None:
        raise Fault("its round has no answer_options. Add them to the dialogs")
    if len(values := field(record, key, list)) != len(turn.options):
        raise Fault(f'"{key}" has {len(values)} values. Give {len(turn.options)}, one per option')
    return values
