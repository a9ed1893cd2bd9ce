"""Word vectors as GloVe writes them: on each line a word, then its numbers."""

from collections.abc import Container
from pathlib import Path

import numpy as np

from vda.datasets.records import open_text
from vda.errors import InputError


def read_word_vectors(path: Path, wanted: Container[str], width: int) -> dict[str, np.ndarray]:
    """The `wanted` words' vectors, by lower-case word. An absent word may match another case."""
    found: dict[str, np.ndarray] = {}
    with open_text(path) as file:
        for number, line in enumerate(file, 1):
            word, *numbers = line.split() or [""]
            is_header = number == 1 and word.isdigit() and len(numbers) == 1  # as word2vec writes
            if found and word and len(numbers) < width:
                raise InputError(
                    f"{path}, line {number}: truncated, with {len(numbers)} of {width} numbers. "
                    "Copy or download it again."
                )
            if is_header or word.lower() not in wanted:
                continue
            try:
                vector = np.array(numbers, np.float32)
            except ValueError:
                if len(numbers) > width:  # a phrase: GloVe 840B has a few, such as ". . ."
                    continue
                vector = np.array([np.nan])
            if not np.isfinite(vector).all():
                raise InputError(f"{path}, line {number}: not a word and its numbers. Fix it.")
            if len(vector) != width:
                raise InputError(
                    f"{path}, line {number}: {len(vector)} numbers, and model.embedding is "
                    f"{width}. Make the two agree."
                )
            if word.islower() or word.lower() not in found:
                found[word.lower()] = vector
    if not found:
        raise InputError(
            f"{path} has none of the training words. Name a text file with, on each line, a word "
            "and its numbers between spaces."
        )
    return found
