"""`vda pair`: the examples of captioning or translation, as arrays."""

from collections import defaultdict
from itertools import compress
from pathlib import Path

from vda.corpus.holdout import hold_out
from vda.corpus.pairs import Example, build_subwords, tokenize_pairs
from vda.corpus.tokenizer import save_tokenizer
from vda.files import load_json
from vda.formats.dataset import Dataset, read_dataset
from vda.stages.plan import PICTURES
from vda.stages.runner import Work


def run(work: Work) -> None:
    source, settings = work.settings.data, work.settings.pairs
    data = read_dataset(Path(source.root), source.files, load_json(PICTURES / "keys.json"))
    data.require_sound()
    translating = work.job.folder.name == "translation"
    sides = _translations(data) if translating else _captions(data)
    if "held_out" not in sides:
        held = hold_out([e.source for e in sides["train"]], settings.held_out)
        sides["held_out"] = list(compress(sides["train"], held))
        sides["train"] = list(compress(sides["train"], ~held))
    train = sides["train"] = [Example(e.source, [r]) for e in sides["train"] for r in e.references]

    sizes = settings.vocabulary, settings.max_tokens
    target = build_subwords((e.references[0] for e in train), *sizes)
    save_tokenizer(target, work.out / "tokenizer.json")
    reader = build_subwords((e.source for e in train), *sizes) if translating else None
    if reader:
        save_tokenizer(reader, work.out / "source_tokenizer.json")
    for side, examples in sides.items():
        tokenize_pairs(examples, reader, target).save(work.out / side)


def _translations(data: Dataset) -> dict[str, list[Example]]:
    """With both a val and a test file, checkpoints are chosen on the first."""
    sides = {
        side: [Example(source, [target]) for source, target in pairs]
        for side, pairs in data.parallel.items()
    }
    if "val" in sides:
        sides["held_out" if "test" in sides else "test"] = sides.pop("val")
    return sides


def _captions(data: Dataset) -> dict[str, list[Example]]:
    """Of each side, COCO's captions, or else its dialogs' own. No test picture is trained on."""
    found: dict[str, dict[str, list[str]]] = {"train": defaultdict(list), "val": defaultdict(list)}
    for side, by_picture in found.items():
        if file := data.captions.get(side):
            kind, texts = "captions", file.texts
        else:
            kind, texts = "dialogs", [d.caption for d in data.dialogs[side].dialogs]
        for picture, text in zip(data.pictures[kind, side], texts, strict=True):
            by_picture[picture].append(text)
    return {
        "train": [Example(*item) for item in found["train"].items() if item[0] not in found["val"]],
        "test": [Example(*item) for item in found["val"].items()],
    }
