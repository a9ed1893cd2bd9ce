"""The single measurements of the speed benchmark. Each is meant for a process of its own."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from vda.data.batches import DialogBatches, QuestionBatches
from vda.datasets.pictures import open_picture
from vda.evaluation.ranking import Scorer, rank
from vda.extractors.extraction import PICTURES_AT_ONCE, extract_shard
from vda.extractors.extractor import Selection
from vda.extractors.store import RegionStore
from vda.models import dialog, vqa
from vda.models.blueprint import Blueprint
from vda.ops.devices import dtype_for, prepare
from vda.training.loop import feed
from vda.training.optimizer_step import OptimizerStep
from vda.training.precision import place

import reference
from material import ANSWERS, FEATURES, WORDS, Material

DIALOGS, QUESTIONS = 32, 512
THREADS = torch.get_num_threads()
GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if GPU else "cpu")
STEPS = 100 if GPU else 3
# Emulated, bfloat16 is many times slower than float32, and the pipeline would not choose it.
AUTO = str(dtype_for("auto", DEVICE)).removeprefix("torch.")
PUBLISHED = {
    **{"words": WORDS, "answers": ANSWERS, "region_width": FEATURES, "embedding": 300},
    **{"width": 512, "layers": 2, "dropout": 0.5, "keep_regions": 32, "hidden": 2648},
    **{"text_encoder": None, "fine_tune": False, "club_weight": 0.001, "beta": 0.5},
    **{"p_min": 0.01, "p_max": 0.8, "draws": 25, "kl_weight": 0.1},
}


class Measured(NamedTuple):
    seconds: float
    gigabytes: float = 0  # the peak of the process, or of the GPU
    flops: float | None = None  # of the matrix products
    waiting: float | None = None  # the share of `seconds` spent waiting for data


def our_training(
    material: Material, name: str, precision: str, negatives: int | None = None
) -> Measured:
    """Steps as the training loop takes them, each on another batch, with the regions on disk."""
    model = place(_model(name), prepare("auto", THREADS), precision)
    batches = _batches(material, name, "train")
    batches.negatives = negatives
    # A loader that is too slow shows only once its lead is used up, which needs many steps.
    warm, steps = (3, STEPS + 1) if name == "updn" or GPU else (1, STEPS)
    return training_steps(model, batches, warm, steps)


def training_steps(model: Any, batches: Any, warm: int, steps: int) -> Measured:
    """The mean of `steps` steps, after `warm` that are not timed."""
    optimizer_step, random, order = OptimizerStep(model, 1e-3, None), np.random.default_rng(0), []
    while len(order) < warm + steps + 1:
        order += [rows for rows in batches.epoch(random) if len(rows) == batches.size]
    shares = feed(batches, order[: warm + steps + 1], DEVICE, seed=0, step=0)
    for _ in range(warm):
        optimizer_step(next(shares)[0], 0.5, 1, 1)
    start, waiting = _now(), 0.0
    for _ in range(steps):
        asked = time.perf_counter()
        batch, _ = next(shares)
        waiting += time.perf_counter() - asked
        optimizer_step(batch, 0.5, 1, 1)
    seconds, peak = _now() - start, _peak()
    with _counting(model) as flops:
        optimizer_step(next(shares)[0], 0.5, 1, 1)
    return Measured(seconds / steps, peak, sum(flops), waiting / seconds)


def reference_training(material: Material, name: str, encoding: str) -> Measured:
    if encoding == "bucketed":  # the tuned reference has our settings of the allocator too
        prepare("auto", THREADS)
    model, batches = _model(name), _batches(material, name, "train")
    optimizer, encode = torch.optim.Adam(model.parameters()), getattr(reference, encoding)
    make, loss = {
        "lf": (reference.dialog_batch, reference.late_fusion_loss),
        "updn": (reference.question_batch, reference.updn_loss),
    }[name]
    order = np.random.default_rng(0).permutation(batches.rows)
    batch_of = _loaded(lambda size: make(batches, order[:size], DEVICE))

    def step(size: int) -> None:
        reference.descend(model, optimizer, loss(model, batch_of(size), encode))

    step(batches.size if GPU else 2)
    return Measured(_repeated(lambda: step(batches.size)), _peak())


def our_evaluation(material: Material, precision: str) -> Measured:
    model = place(_model("lf"), prepare("auto", THREADS), precision).eval()
    if GPU:  # which loads its kernels at their first use
        rank(model, _batches(material, "lf", "train"))
    start = _now()
    rank(model, _batches(material, "lf", "val"))
    seconds = _now() - start
    batches = _batches(material, "lf", "val")
    with _counting(model) as table:
        scorer = Scorer(model, batches.candidates)
    batches.rows = batches.rows[: 2 * DIALOGS]
    with _counting(model) as sample:
        scorer(batches)
    scale = len(material.val.pictures) / len(batches.rows)
    return Measured(seconds, _peak(), sum(table) + scale * sum(sample))


def reference_evaluation(material: Material, encoding: str) -> Measured:
    """One batch, scaled up to all the dialogs."""
    if encoding == "bucketed":
        prepare("auto", THREADS)
    model, batches = _model("lf").eval(), _batches(material, "lf", "val")
    batch_of = _loaded(lambda size: reference.dialog_batch(batches, batches.rows[:size], DEVICE))

    @torch.no_grad()
    def evaluate(size: int) -> None:
        scores = reference.late_fusion_scores(model, batch_of(size), getattr(reference, encoding))
        scores.argsort(descending=True).argsort().cpu()

    evaluate(DIALOGS if GPU else 2)
    return Measured(_repeated(lambda: evaluate(DIALOGS)) * len(batches.rows) / DIALOGS, _peak())


def extraction(material: Material) -> tuple[Measured, Measured]:
    """DETR alone on images that are ready, and from the files to a store. They take turns."""
    from vda.extractors.detr import DetrExtractor, pretrained_detr

    prepare("auto", THREADS)
    detr, dtype = pretrained_detr("facebook/detr-resnet-50"), dtype_for("auto", DEVICE)
    extractor = DetrExtractor(detr, Selection(36, 36, 0.5), 384, DEVICE, dtype)
    pixels = torch.stack([extractor.prepare(open_picture(path)) for path in material.photos])
    ready = [
        part.to(DEVICE, dtype, memory_format=torch.channels_last)
        for part in pixels.split(PICTURES_AT_ONCE[DEVICE.type])
    ]
    keys, times = [*map(str, material.photos)], []
    with torch.inference_mode():
        detr(ready[0])
        for turn in range(2):
            start = _now()
            for part in ready:
                detr(part)
            middle, shard = _now(), material.store.with_name(f"extracted{turn}.h5")
            extract_shard(extractor, Path(), keys, shard, most=36, device=DEVICE)
            times.append((middle - start, _now() - middle))
    bare, whole = (Measured(fmean(both) / len(keys)) for both in zip(*times, strict=True))
    return bare, whole


def multiply_rate(precision: str) -> float:
    """Operations a second, in one large matrix product, by the faster of torch's libraries.

    On AMD processors oneDNN can be twice as fast as MKL, which plain float32 tensors go to.
    """
    size = 8192 if GPU else 2048
    square = torch.rand(size, size, device=DEVICE).to(getattr(torch, precision))
    onednn = not GPU and torch.backends.mkldnn.is_available()
    layouts = [square, square.to_mkldnn()] if onednn else [square]
    products = [partial(nn.functional.linear, matrix, matrix) for matrix in layouts]
    return 2 * size**3 / min(_repeated(product, 0.2) for product in 5 * products)


def _loaded(make: Callable[[int], reference.Batch]) -> Callable[[int], reference.Batch]:
    """Beside a GPU, other processes would make the reference's batches. So they cost it nothing."""
    return cache(make) if GPU else make


def _model(name: str) -> Any:
    torch.manual_seed(0)
    if name == "updn":
        return Blueprint(vqa.MODELS[name]).build(PUBLISHED | {"width": 1024}).to(DEVICE)
    return Blueprint(dialog.MODELS[name]).build(PUBLISHED).to(DEVICE)


def _batches(material: Material, name: str, side: str) -> Any:
    if hasattr(os, "posix_fadvise"):  # so that the regions come from the disk, not from its cache
        with material.store.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    store, split = RegionStore([material.store]), material.split
    if name == "updn":
        return QuestionBatches(
            split.train, QUESTIONS, material.questions, split, store, by_picture=True
        )
    dialogs = getattr(material, side)
    return DialogBatches(np.arange(len(dialogs.pictures)), DIALOGS, dialogs, store)


@contextmanager
def _counting(model: nn.Module) -> Iterator[list[float]]:
    """torch's counter does not look into its own recurrent kernels, so those are counted here."""
    flops: list[float] = []

    def count(rnn: nn.Module, inputs: Any, _: Any) -> None:
        words = inputs[0].data  # of a tensor or of packed sequences
        weights, steps = sum(w.numel() for w in rnn.parameters()), words.shape[:-1].numel()
        flops.append(2 * weights * steps * (3 if model.training else 1))

    hooks = [m.register_forward_hook(count) for m in model.modules() if isinstance(m, nn.RNNBase)]
    with FlopCounterMode(display=False) as counter:
        yield flops
    flops.append(counter.get_total_flops())
    for hook in hooks:
        hook.remove()


def _repeated(work: Callable[[], object], at_least: float = 2 if GPU else 8) -> float:
    """Its seconds, as a mean over the calls that fill `at_least` seconds."""
    start, calls = _now(), 0
    while not calls or _now() - start < at_least:
        work()
        calls += 1
    return (_now() - start) / calls


def _now() -> float:
    if GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak() -> float:
    if GPU:
        return torch.cuda.max_memory_allocated() / 1e9
    [kilobytes] = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e9
