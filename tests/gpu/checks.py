"""The checks of `make test-gpu`. Each returns its measurements, or raises an AssertionError."""

import io
import multiprocessing
import os
import signal
import time
from contextlib import redirect_stderr
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import count
from unittest.mock import patch

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from vda.asking.requests import Asked, Request, Shown
from vda.asking.wording import Wording
from vda.datasets.coco import read_boxes
from vda.datasets.pictures import list_pictures, open_picture
from vda.evaluation.answering import answer
from vda.evaluation.ranking import MAIN, candidate_scores, free_answers, rank
from vda.evaluation.writing import write
from vda.extractors.extraction import extract_shard
from vda.extractors.extractor import Selection
from vda.extractors.faster_rcnn import FasterRcnnExtractor
from vda.extractors.small_detector import load_detector, save_detector, train_detector
from vda.extractors.store import BLOCK, RegionStore
from vda.models import pretrained
from vda.ops.devices import prepare, same_draws
from vda.training.checkpoint import Checkpoint
from vda.training.loop import train
from vda.training.precision import mixed_precision, place, predicting
from vda.training.schedule import Schedule

from random_vlm import SMOL, TINY, save_random_tower, save_random_vlm
from rig import CPU, RECURRENT, Case

EPOCHS, KILLED_AT = 4, 7  # a step within the second epoch
# Relative errors. Even in float32, cuDNN multiplies with 10 bits.
TOLERANCE = {"float32": 0.01, "bfloat16": 0.1}
AGREEING = 0.75  # of the rows; in the others, a hard choice may have fallen otherwise


def now():
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work):
    start = now()
    work()
    return now() - start


def require_agreement(errors, precision):
    error = float(errors.quantile(AGREEING))
    assert error <= TOLERANCE[precision], f"it differs from the CPU's float32 by {error:.1%}"
    return f"{error:.0e} off the CPU"


def detector_training(rig):
    """The scenes' detector, for the checks of extraction."""
    files = (rig.scenes / n for n in ("annotations/instances_train2014.json", "images/train2014"))
    examples, start, steps = read_boxes(*files), now(), 60
    save_detector(train_detector(examples, steps, rig.device), rig.folder)
    return [f"{(now() - start) / steps:.3f} s a step"]


def faster_rcnn(rig, device, _precision):
    return FasterRcnnExtractor(load_detector(rig.folder), Selection(4, 4, 0.5), device)


def detr(rig, device, precision):
    """Random, and at full size with a ResNet-50."""
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    from vda.extractors.detr import DetrExtractor

    narrow = {} if rig.full else {"hidden_sizes": [8] * 4, "depths": [1] * 4}
    sizes = {} if rig.full else {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    torch.manual_seed(0)
    backbone = ResNetConfig(out_features=["stage4"], **narrow)
    model = DetrForObjectDetection(DetrConfig(backbone_config=backbone, num_queries=36, **sizes))
    side = 384 if rig.full else 64
    return DetrExtractor(model, Selection(36, 36, 0.5), side, device, getattr(torch, precision))


def grid(rig, device, precision):
    from vda.extractors.grid import GridExtractor, pretrained_tower

    tower = pretrained_tower(save_random_tower(rig.folder / "tower"))
    return GridExtractor(*tower, 16, device, getattr(torch, precision))


def pretrained_vlm(rig, precision):
    """It must rank as the CPU does in float32, write, and learn through its adapter and gates."""
    from vda.models.vlm.gated import GatedVlm

    name = save_random_vlm(rig.folder / "vlm", "idefics3", SMOL if rig.full else TINY)
    gates = {"p_min": 0.01, "p_max": 0.8, "draws": 25, "kl_weight": 0.1}
    turns, found = [("is it red", "yes"), ("how many", "two"), ("where", "on the left")], []
    asked = [Asked(question, "shapes", turns[:r]) for r, (question, _) in enumerate(turns)]
    options = [f"{n} of them" for n in range(100)]
    requests = [Request(*_images(rig, 1), one, options) for one in asked]
    for device, its_precision in (CPU, "float32"), (rig.device, precision):
        torch.manual_seed(0)
        network = place(
            GatedVlm(vlm=name, tiles=False, lora_rank=8, **gates), device, its_precision
        )
        assert network.local.backbone.shares_work, "it shares no work"
        with predicting(network):
            start, replies = now(), dict(network.local.reply(requests))
            speed = len(asked) / (now() - start)
            found.append(_scores_of(replies, options))
            assert len([*network.local.reply([replace(r, candidates=None) for r in requests])]) == 3
    answered = [replace(r, candidates=[a]) for r, (_, a) in zip(requests, turns, strict=True)]
    optimizer, losses = torch.optim.Adam(network.parameters(), 1e-3), []
    for _ in range(EPOCHS):
        with mixed_precision(network):
            log_gates = network.probabilities(asked).clamp(min=1e-4).log()
            loss = -network.local.log_likelihoods(answered, log_gates)[0].mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(float(loss.detach()))
    assert losses[-1] < losses[0], (
        f"training took its loss from {losses[0]:.3f} to {losses[-1]:.3f}"
    )
    assert network.age.grad.any(), "the gates get no gradient"
    errors = (found[1] - found[0]).norm(dim=-1) / found[0].norm(dim=-1)
    return [f"{speed:,.1f} rounds/s", require_agreement(errors, precision)]


def batched_vlm(rig, precision):
    """Many images in one pass must give what the CPU gives in float32, one image at a time."""
    from vda.models.vlm import local
    from vda.models.vlm.backbone import Backbone

    name = save_random_vlm(rig.folder / "batched-vlm", "idefics3", SMOL if rig.full else TINY)
    model = local.LocalModel(Backbone(name, None, "auto"), Wording(max_tokens=8))
    questions = [Asked(text, task="vqa") for text in ("is it red", "how many", "where is it")]
    options = [f"{n} of them" for n in range(10)]
    ranked = [Request(images, one, options) for images in _images(rig, 6) for one in questions]
    free, found = [replace(request, candidates=None) for request in ranked], []
    for device, its_precision, is_batched in (CPU, "float32", False), (rig.device, precision, True):
        model.place(device, getattr(torch, its_precision))
        with patch.object(local, "IMAGES_AT_ONCE", {device.type: 32} if is_batched else {}):
            scores, start = _scores_of(dict(model.reply(ranked)), options), now()
            found.append((scores, dict(model.reply(free))))
            speed, images = len(free) / (now() - start), model.images_at_once
    assert images > 1, "it takes one image at a time"
    (expected, plain), (scores, written) = found
    same = np.mean([written[n].written == plain[n].written for n in plain])
    assert same >= AGREEING or precision != "float32", f"only {same:.0%} of its answers are equal"
    errors = (scores - expected).norm(dim=-1) / expected.norm(dim=-1)
    return [f"{speed:,.1f} answers/s", require_agreement(errors, precision)]


def _images(rig, count):
    keys = list_pictures(rig.scenes, ["images"])[:count]
    return [(Shown.of(partial(open_picture, rig.scenes / key)),) for key in keys]


def _scores_of(replies, options):
    return torch.tensor([[replies[n].scores[text] for text in options] for n in sorted(replies)])


def extract(rig, extractor, name):
    keys, path = list_pictures(rig.scenes, ["images"]), rig.folder / name
    extract_shard(extractor, rig.scenes, keys, path, most=36, device=rig.device)
    return keys, path


def extraction(rig, kind, precision):
    """A stored region must be one that the CPU finds in that image, at whatever rank."""
    extractor, reference = kind(rig, rig.device, precision), kind(rig, CPU, "float32")
    extract(rig, extractor, f"warm-{kind.__name__}-{precision}.h5")
    start = now()
    keys, path = extract(rig, extractor, f"{kind.__name__}-{precision}.h5")
    speed, store, some = len(keys) / (now() - start), RegionStore([path]), keys[::17]
    regions = store.read(store.rows(some))
    expected = [reference([open_picture(rig.scenes / key)])[0].features for key in some]

    def errors(references):
        each = zip(regions.features.float(), regions.mask, references, strict=True)
        return torch.cat([_nearest(x[mask], y) for x, mask, y in each])

    own, others = errors(expected), errors(expected[1:] + expected[:1])
    assert own.median() < others.median(), "its regions are no nearer to their own image's"
    return [f"{speed:,.0f} images/s", require_agreement(own, precision)]


def _nearest(found, expected):
    """Relative distances. torch.cdist would round the small ones to 0."""
    return (found[:, None] - expected).norm(dim=-1).amin(dim=1) / found.norm(dim=1)


def fit(rig, case, model, batches, checkpoint=None):
    """Returns the time at the end of each epoch. As its score, that makes the last one the best."""
    offered, ends = rig.offered(case), []

    def score():
        ends.append(now())
        return time.time()

    schedule = Schedule(EPOCHS, offered["learning_rate"], offered["fine_tune_rate"])
    train(model, batches, score, schedule, seed=0, log=lambda *_: None, checkpoint=checkpoint)
    return ends


def loss_on(model, batch):
    with same_draws(model), mixed_precision(model):
        torch.manual_seed(0)
        return float(model.train().objective(batch, 1).total().detach())


def evaluate(rig, case, model, batches):
    if case.task == "vqa":
        answer(model, batches)
    elif case.task == "writing":
        write(model, batches, rig.material.tokenizer, beam=5, length_penalty=1)
    else:
        rank(model, batches)
        if model.generative:
            free_answers(model, batches)


def scores(case, model, batches):
    """A row for each question, round or sentence, less its mean, which decides nothing."""
    if case.task == "dialog":
        found = torch.from_numpy(candidate_scores(model, batches)[MAIN]).flatten(0, 1)
    else:
        with predicting(model) as device:
            rows = [
                model(batch).logits
                if case.task == "vqa"
                else model.language(model.source(batch.source), batch.target).cost[:, :2]
                for batch in batches.on(device)
            ]
        found = torch.cat(rows).float().cpu().clamp(min=-100)  # `prior` rules answers out
    return found - found.mean(dim=-1, keepdim=True)


def model(rig, case, precision):
    """Training must lower its loss, and the CPU must score alike, in batches of another size."""
    network, batches, said = rig.model(case, precision), rig.batches(case, rig.device), []
    network.study(batches)
    if list(network.parameters()):
        batch = batches.batch(batches.rows[: batches.size], np.random.default_rng(0)).to(rig.device)
        before = loss_on(network, batch)
        ends = fit(rig, case, network, batches)
        after = loss_on(network, batch)
        assert after < before, f"training took its loss from {before:.3f} to {after:.3f}"
        said += [f"{(ends[-1] - ends[-2]) / len(batches):.3f} s a step"]
        said += [f"loss {before:.2f} to {after:.2f}"]
    network.eval().zero_grad()
    said += [f"{len(batches.rows) / seconds(lambda: evaluate(rig, case, network, batches)):,.0f}/s"]

    found, on_host = scores(case, network, rig.few(batches, 4)), rig.batches(case, CPU)
    expected = scores(case, place(deepcopy(network), CPU, "float32"), rig.few(on_host, 1))
    errors = (found - expected).norm(dim=-1) / expected.norm(dim=-1).clamp(min=1e-6)
    return [*said, require_agreement(errors, precision)]


def recomputed_dropout(rig, precision):
    """BERT's gradient must be the same, whether its activations are kept or computed again."""
    backbone = pretrained.Backbone(rig.bert).to(rig.device).train()
    pieces = torch.from_numpy(pretrained.word_pieces(rig.bert, rig.material.questions.texts[:128]))

    def gradient(kept_at_most):
        torch.manual_seed(0)
        backbone.zero_grad()
        mixed = torch.autocast(rig.device.type, torch.bfloat16, enabled=precision == "bfloat16")
        with patch.object(pretrained, "KEPT_AT_MOST", kept_at_most), mixed:
            vectors = backbone(pieces).float()
        (vectors * torch.randn(vectors.shape).to(rig.device)).sum().backward()
        return parameters_to_vector(w.grad for w in backbone.parameters() if w.grad is not None)

    kept, again = gradient(float("inf")), gradient(0)
    error = float((again - kept).norm() / kept.norm())
    assert error < 0.02, f"the two gradients differ by {error:.1%}"
    return [f"gradients {error:.0e} apart"]


def batch_sizes(rig, case):
    """Whether evaluation would gain from other sizes than the preset's. It only measures."""
    network, batches, said = rig.model(case, "auto").eval(), rig.batches(case, rig.device), []
    for size in (max(1, batches.size // 4), batches.size, 4 * batches.size):
        work = partial(evaluate, rig, case, network, batches.over(batches.rows, size))
        said.append(f"{len(batches.rows) / min(seconds(work), seconds(work)):,.0f}/s by {size}")
    return said


def pass_sizes(rig):
    """The same for the word pieces in one pass of BERT, forward and backward."""
    case, size, said = Case("dialog", "vda"), pretrained.ENCODED_AT_ONCE, []
    network, batches = rig.model(case, "auto").train(), rig.batches(case, rig.device)
    batch = batches.batch(batches.rows[: batches.size], np.random.default_rng(0)).to(rig.device)

    def step():
        with mixed_precision(network):
            loss = network.objective(batch, 1).total()
        loss.backward()

    for factor in (0.5, 1, 2):
        other = pretrained.PassSize(*(int(factor * number) for number in size))
        with patch.object(pretrained, "ENCODED_AT_ONCE", other):
            said.append(f"{min(seconds(step), seconds(step)):.3f} s by {other.tokens:,}")
    return said


def _die_at(call, function):
    calls = count(1)

    def doomed(*arguments):
        if next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)

    return doomed


def _doomed_training(rig):
    network = rig.model(RECURRENT, "float32")
    checkpoint = Checkpoint(rig.folder / "checkpoint.pt", seconds=0)
    checkpoint.is_due = _die_at(KILLED_AT, checkpoint.is_due)
    fit(rig, RECURRENT, network, rig.batches(RECURRENT, rig.device), checkpoint)


def _doomed_extraction(rig):
    extractor = faster_rcnn(rig, rig.device, "float32")
    extractor.select = _die_at(BLOCK + 20, extractor.select)
    extract(rig, extractor, "killed.h5")


def _prepared(work, rig, threads):
    prepare(rig.device.type, threads)
    with redirect_stderr(io.StringIO()):
        work(rig)


def _until_killed(work, rig):
    arguments = (work, rig, torch.get_num_threads())
    process = multiprocessing.get_context("spawn").Process(target=_prepared, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL, f"it ended by itself, with {process.exitcode}"


def resumed_training(rig):
    """It must go on from its checkpoint, and end where an uninterrupted training does."""
    _until_killed(_doomed_training, rig)
    batches, weights, epochs = rig.batches(RECURRENT, rig.device), [], []
    for checkpoint in (None, Checkpoint(rig.folder / "checkpoint.pt", seconds=1e9)):
        network = rig.model(RECURRENT, "float32")
        start = parameters_to_vector(network.parameters()).detach()
        epochs.append(len(fit(rig, RECURRENT, network, batches, checkpoint)))
        weights.append(parameters_to_vector(network.parameters()).detach() - start)
    assert epochs == [EPOCHS, EPOCHS - 1], "it did not go on from the second epoch"
    error = float((weights[1] - weights[0]).norm() / weights[0].norm())
    assert error <= (0.01 if rig.device.type == "cuda" else 0), f"its weights are {error:.1%} off"
    return [f"weights {error:.0e} off" if error else "the same weights"]


def resumed_extraction(rig):
    _until_killed(_doomed_extraction, rig)
    extractor, pictures = faster_rcnn(rig, rig.device, "float32"), []
    keys, whole = extract(rig, extractor, "whole.h5")
    extractor.model.backbone.register_forward_pre_hook(lambda _, given: pictures.extend(given[0]))
    _, resumed = extract(rig, extractor, "killed.h5")
    assert len(pictures) == len(keys) - BLOCK, f"it extracted {len(pictures)} images again"
    assert resumed.read_bytes() == whole.read_bytes(), "its store differs"
    return ["the same bytes"]
