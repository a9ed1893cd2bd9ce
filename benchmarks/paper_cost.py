"""What training costs under the paper preset.

    python benchmarks/paper_cost.py DATA

With a GPU, it times each model's steps. Without one, it counts the matrix products of a dialog step
of `vda` on torch's meta device, which computes nothing. The questions, the dialogs and their
candidates are official ones from the real samples. The regions and BERT's weights are random.
Each word is one piece; BERT's own tokenizer makes a few percent more.
"""

import gc
import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from vda.data.batches import DialogBatches, QuestionBatches
from vda.data.dialogs import tokenize_dialogs
from vda.data.prepared import live_extras
from vda.data.tokenizer import build_tokenizer
from vda.datasets.dialogs import read_dialogs
from vda.extractors.resident import resident_if_it_fits
from vda.extractors.store import Blind, RegionStore
from vda.models import dialog, vqa
from vda.ops.devices import hardware, prepare
from vda.training.precision import place

from material import Material, prepare_material, with_a_picture_each
from paper import SIZES, offered_to
from random_bert import BASE, save_random_bert
from trials import DEVICE, GPU, THREADS, Measured, training_steps

EXAMPLES = {"vqa": 443_757, "dialog": 123_287}  # in the official training sets
TIMED = {"vqa": ("updn", "vda"), "dialog": ("lf", "rva", "mca-i-h", "mvan", "vda", "vda-plus")}
WARM, STEPS = 4, 12
NOWHERE = torch.device("meta")


def step_flops(data: Path, name: str, negatives: int | None) -> float:
    """Forward and backward, with what is computed again. The regions' share is left out."""
    file = read_dialogs(data / "text-only/visdial/visdial_1.0_val.json")
    said = [text for one in file.dialogs for r in one.rounds for text in (one.caption, r.question)]
    tokenizer = build_tokenizer(said + file.answers, min_count=1, max_tokens=20)
    dialogs = tokenize_dialogs(file, [""] * len(file.dialogs), tokenizer, {}, {})
    with tempfile.TemporaryDirectory() as folder:
        bert = save_random_bert(Path(folder), tokenizer.get_vocab(), BASE)
        offered = offered_to(name, "dialog") | SIZES
        model = dialog.find(name, Path()).build(offered | {"text_encoder": bert, "region_width": 0})
        rows = np.arange(offered["batch_size"])
        batches = DialogBatches(rows, len(rows), dialogs, Blind(), live_extras(model), negatives)
    batch = batches.batch(rows, np.random.default_rng(0)).to(NOWHERE)
    with FlopCounterMode(display=False) as counter:
        model.to(NOWHERE).train().objective(batch, 0.5).total().backward()
    return counter.get_total_flops()


def steps(name: str, task: str) -> int:
    """Of one model on the whole training set, if it trains for all its epochs."""
    offered = offered_to(name, task)
    examples = EXAMPLES[task] * (1 - offered.get("held_out", 0))
    return offered["epochs"] * math.ceil(examples / offered["batch_size"])


def timed(material: Material, bert: str, name: str, task: str, **changes: object) -> Measured:
    offered = offered_to(name, task) | SIZES | {"text_encoder": bert} | changes
    model = {"vqa": vqa, "dialog": dialog}[task].find(name, Path()).build(offered)
    extras = live_extras(place(model, prepare("auto", THREADS), "auto"))
    store, size = resident_if_it_fits(RegionStore([material.store]), DEVICE), offered["batch_size"]
    if task == "vqa":
        each = with_a_picture_each(material)
        batches = QuestionBatches(each.split.train, size, each.questions, each.split, store, extras)
    else:
        rows = np.arange(len(material.train.pictures))
        batches = DialogBatches(rows, size, material.train, store, extras, offered["negatives"])
    model.study(batches)
    return training_steps(model, batches, WARM, STEPS)


def every_timing(data: Path, folder: Path) -> Iterator[str]:
    material = prepare_material(data, folder)
    bert = save_random_bert(folder / "bert", material.tokenizer.get_vocab(), BASE)
    cases = [(name, task, {}) for task, names in TIMED.items() for name in names]
    for name, task, changes in [*cases, ("vda", "dialog", {"negatives": None})]:
        gc.collect()
        torch.cuda.reset_peak_memory_stats()
        found = timed(material, bert, name, task, **changes)
        yield (
            f"{task} {name}{', all 99 negatives' * bool(changes)}: {found.seconds:.3f} s a step, "
            f"{found.gigabytes:.1f} GB, {found.seconds * steps(name, task) / 3600:.1f} hours"
        )


def main(data: Path) -> None:
    if GPU:
        print(f"On {hardware(DEVICE)}, without validation:")
        with tempfile.TemporaryDirectory() as folder:
            for line in every_timing(data, Path(folder)):
                print(line)
        return
    for negatives in dict.fromkeys([99, offered_to("vda", "dialog")["negatives"]]):
        flops = step_flops(data, "vda", negatives)
        print(f"{negatives} negatives: {flops / 1e12:.1f} TFLOP a step")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
