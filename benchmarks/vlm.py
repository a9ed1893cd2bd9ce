"""Ranking with the default pretrained model, beside the two usual ways.

python benchmarks/vlm.py DATA     # this row of `make bench` alone
"""

import sys
import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.flop_counter import FlopCounterMode

from vda.asking.requests import Asked, Request, Shown
from vda.asking.wording import Wording
from vda.datasets.dialogs import read_dialogs
from vda.datasets.picture_index import PictureIndex
from vda.datasets.pictures import list_pictures, open_picture
from vda.models.names import DEFAULT_VLM
from vda.models.vlm.backbone import Backbone
from vda.models.vlm.cached_prefix import one_pass
from vda.models.vlm.encodings import Encodings
from vda.models.vlm.local import LocalModel
from vda.ops.devices import dtype_for, prepare

from trials import THREADS, Measured

DIALOGS = 2
PLAIN_ROUNDS = (1, 4, 5, 8)  # in each, one candidate is timed; on average they are a middle round


def default_model() -> LocalModel:
    device = prepare("auto", THREADS)
    model = LocalModel(Backbone(DEFAULT_VLM, None, "auto"), Wording())
    model.place(device, dtype_for("auto", device, or_float16=True))
    assert model.backbone.shares_work  # which also warms the model up
    return model


@torch.no_grad()
def vlm_ranking(data: Path) -> tuple[Measured, Measured, Measured]:
    """Seconds for a dialog: ours, with one pass for each candidate, and with a cached prefix."""
    model, root = default_model(), data / "coco-mini"
    file = read_dialogs(root / "visdial/visdial_1.0_val.json")
    index, seconds, flops = PictureIndex(list_pictures(root, ["images"])), torch.zeros(3), 0.0
    for dialog in file.dialogs[:DIALOGS]:
        image = Shown.of(partial(open_picture, root / index.find(dialog.image, file.collection)))
        turns = [(turn.question, turn.answer) for turn in dialog.rounds]
        requests = [
            Request(
                (image,),
                Asked(turn.question, dialog.caption, turns[:r]),
                [file.answers[n] for n in turn.options],
            )
            for r, turn in enumerate(dialog.rounds)
        ]
        found, counted = _one_dialog(model, requests)
        seconds, flops = seconds + found / DIALOGS, flops + counted / DIALOGS
    ours, plain, cached = seconds.tolist()
    return Measured(ours, flops=flops), Measured(plain), Measured(cached)


def _one_dialog(model: LocalModel, requests: list[Request]) -> tuple[Tensor, float]:
    backbone, prompts = model.backbone, [*map(model.prompt, requests)]
    styled = ([*map(model.wording.in_style, request.candidates)] for request in requests)
    answers = [*map(backbone.prompts.answers, styled)]

    def ours() -> Tensor:
        backbone.encodings = Encodings()  # so that each measurement encodes the image
        model.forget()
        return model.log_likelihoods(requests)[0]

    def plain() -> Tensor:
        opening = backbone.inputs(prompts[0].opening)
        return torch.stack(
            [one_pass(backbone.model, opening, prompts[r], answers[r][0]) for r in PLAIN_ROUNDS]
        )

    def cached() -> Tensor:
        return cached_prefix(backbone.model, backbone.inputs(prompts[0].opening), prompts, answers)

    (scores, fast), (some, slow), (same, padded) = map(_timed, (ours, plain, cached))
    if backbone.dtype == torch.float32:
        torch.testing.assert_close(scores[PLAIN_ROUNDS, 0], some, rtol=0, atol=1e-3)
        torch.testing.assert_close(scores, same, rtol=0, atol=1e-3)
    with FlopCounterMode(display=False) as counter:
        ours()
    seconds = [fast, slow * scores.numel() / len(some), padded]
    return torch.tensor(seconds), counter.get_total_flops()


def cached_prefix(model: Any, opening: Any, prompts: list[Any], answers: list[list[Any]]) -> Tensor:
    """The image and each turn run once. A round's candidates are one padded batch."""
    cache, done, found = model(**opening, use_cache=True, logits_to_keep=1).cache, 0, []
    tensor = opening["input_ids"].new_tensor
    for prompt, some in zip(prompts, answers, strict=True):
        new, done = tensor([prompt.tokens[done:]]), len(prompt.tokens)
        first = model(input_ids=new, cache=cache, logits_to_keep=1).logits.expand(len(some), -1, -1)
        tokens = pad_sequence([*map(tensor, some)], batch_first=True)
        (copies := deepcopy(cache)).batch_repeat_interleave(len(some))
        logits = torch.cat([first, model(input_ids=tokens[:, :-1], cache=copies).logits], dim=1)
        log_p = logits.float().log_softmax(dim=-1).gather(-1, tokens[..., None])[..., 0]
        within = tensor([*range(tokens.shape[1])]) < tensor([*map(len, some)])[:, None]
        found.append((log_p * within).sum(dim=-1))
    return torch.stack(found)


def _timed(work: Callable[[], Tensor]) -> tuple[Tensor, float]:
    start = time.perf_counter()
    return work().cpu(), time.perf_counter() - start


if __name__ == "__main__":
    for name, found in zip(
        ("ours", "plain", "cached"), vlm_ranking(Path(sys.argv[1])), strict=True
    ):
        print(
            f"{name:<8}{found.seconds:8.1f} s a dialog",
            f"{found.flops:.3g} operations" if found.flops else "",
        )
