"""The rules of ChartQA and DocVQA, for one true answer. VQA's is in `metrics/vqa.py`."""

from contextlib import suppress


def relaxed(reply: str, truth: str) -> float:
    """ChartQA's relaxed accuracy (Masry et al., 2022), as Pix2Struct's scorer computes it.

    A number may be 5% off, and 50% is 0.5. A true 0 and any text must match, in any case.
    """

    def value(text: str) -> float:
        return float(text.rstrip("%")) / (100 if text.endswith("%") else 1)

    with suppress(ValueError, ZeroDivisionError):
        return float(abs(value(reply) - value(truth)) / abs(value(truth)) <= 0.05)
    return float(reply.lower() == truth.lower())


def anls(reply: str, truth: str) -> float:
    """Normalized Levenshtein similarity (Biten et al., 2019), as DocVQA's scorer computes it."""
    said, true = (" ".join(text.lower().split()) for text in (reply, truth))
    length = max(len(reply), len(truth), 1)
    if 2 * abs(len(said) - len(true)) > length:  # no fewer edits would do
        return 0.0
    similarity = 1 - edit_distance(said, true) / length
    return similarity if similarity >= 0.5 else 0.0


def edit_distance(one: str, other: str) -> int:
    row = [*range(len(other) + 1)]
    for i, letter in enumerate(one, 1):
        above, row = row, [i]
        for j, theirs in enumerate(other):
            row.append(min(above[j] + (letter != theirs), above[j + 1] + 1, row[j] + 1))
    return row[-1]
