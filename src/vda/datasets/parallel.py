"""Parallel text: two files with a sentence a line."""

from pathlib import Path

from vda.datasets.records import read_text
from vda.errors import InputError


def read_parallel(source: Path, target: Path) -> list[tuple[str, str]]:
    """The sentence pairs. Lines that are empty in both files, or at a file's end, are skipped."""
    sources, targets = _sentences(source), _sentences(target)
    if len(sources) != len(targets):
        raise InputError(
            f"{source} has {len(sources):,} lines, and {target} has {len(targets):,}. "
            "Give each sentence its translation on the same line."
        )
    lines = list(zip(sources, targets, strict=True))
    if problems := [
        f"{target if one else source}, line {number}: it is empty, but its translation is not. "
        "Fill it, or remove the line from both files."
        for number, (one, other) in enumerate(lines, 1)
        if bool(one) != bool(other)
    ]:
        raise InputError(*problems)
    if not (pairs := [pair for pair in lines if all(pair)]):
        raise InputError(f"{source} is empty. Write a sentence a line.")
    return pairs


def _sentences(path: Path) -> list[str]:
    """A file's lines. Only a line feed ends one: a stray carriage return would shift the pairs."""
    text = read_text(path).rstrip()
    return [line.replace("\r", " ").strip() for line in text.split("\n" if "\n" in text else "\r")]
