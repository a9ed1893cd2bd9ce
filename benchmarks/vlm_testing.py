"""The work of `vda test` with the default model, beside one `generate` for each question.

python benchmarks/vlm_testing.py DATA     # these two rows of `make bench` alone
"""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor, nn

from vda.asking.answering import Answering
from vda.asking.requests import Request
from vda.asking.store import Store
from vda.datasets.roles import NO_OPTIONS
from vda.datasets.test_set import read_test_set
from vda.evaluation.design import Design, exam_of
from vda.evaluation.exam import OTHER_IMAGE, TRUE, listed
from vda.models.vlm.local import LocalModel
from vda.models.vlm.tiling import tiling_options

from trials import AUTO, Measured, multiply_rate
from vlm import default_model

QUESTIONS = "coco-mini/vqa/v2_OpenEnded_mscoco_val2014_questions.json"
PHOTOS = 10  # with every kind of history; the plain test takes all 100
TIMED = 40  # the reference answers so many of the requests, spread evenly
EQUAL = {torch.float32: 1.0}  # the share of equal answers; with fewer bits a near tie may turn


@torch.no_grad()
def vlm_testing(data: Path, histories: bool) -> tuple[Measured, Measured]:
    """Seconds for a question: ours and the reference's. Only ours also asks with another image."""
    benchmark = read_test_set(data / QUESTIONS, (), NO_OPTIONS, [str(data / "coco-mini/images")])
    [part], model = benchmark.parts, default_model()
    photos = [*dict.fromkeys(record.images for record in part.records)][
        : PHOTOS if histories else None
    ]
    part = replace(part, records=[record for record in part.records if record.images in photos])
    exam = exam_of(benchmark, part, Design(histories=histories))
    requests = exam.requests(model, [OTHER_IMAGE])

    start = time.perf_counter()
    with _counting(model) as flops:
        answered = Answering(model, Store(), listed([requests])).run("vda test")
    seconds = time.perf_counter() - start
    replies = dict(zip(listed([requests]), answered, strict=True))

    theirs = listed([{kind: some for kind, some in requests.items() if kind != OTHER_IMAGE}])
    distinct = [*{(r.images, repr(r.asked), bool(r.own)): r for r in theirs}.values()]
    timed = _spread([request for request in distinct if not request.own], TIMED)
    start = time.perf_counter()
    written = [generate(model, request) for request in timed]
    plain = (time.perf_counter() - start) * len(distinct) / len(timed)
    equal = fmean(text == replies[r].written for text, r in zip(written, timed, strict=True))
    assert equal >= EQUAL.get(model.backbone.dtype, 0.9), f"only {equal:.0%} of the answers agree"
    print(f"{equal:.0%} of {len(timed)} answers are equal.", file=sys.stderr)
    count = len(requests[TRUE])
    return Measured(seconds / count, flops=sum(flops) / count), Measured(plain / count)


def generate(model: LocalModel, request: Request) -> str:
    """In the usual way of transformers, with the same prompt and the same tiles."""
    backbone, images = model.backbone, [image.open() for image in request.images]
    processor, messages = backbone.processor, model.wording.messages(request.asked, images)
    inputs = processor(
        text=processor.apply_chat_template(messages, add_generation_prompt=True),
        images=images,
        return_tensors="pt",
        **tiling_options(processor.image_processor, backbone.tiles, images),
    ).to(backbone.device, backbone.dtype)
    most = model.wording.max_tokens
    tokens = backbone.model.generate(**inputs, max_new_tokens=most, do_sample=False)
    return processor.decode(tokens[0, inputs.input_ids.shape[1] :], True).strip()


@contextmanager
def _counting(model: LocalModel) -> Iterator[list[int]]:
    """The operations of the linear layers. torch's own counter would slow the run."""

    def count(layer: nn.Module, _: object, output: Tensor) -> None:
        flops.append(2 * output.numel() * layer.in_features)

    flops: list[int] = []
    with ExitStack() as hooks:
        for layer in model.backbone.model.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(count))
        yield flops


def _spread(requests: Sequence[Request], count: int) -> list[Request]:
    count = min(count, len(requests))
    return [requests[n * len(requests) // count] for n in range(count)]


if __name__ == "__main__":
    rate = multiply_rate(AUTO)
    for name, histories in ("vlm_test", False), ("vlm_histories", True):
        ours, plain = vlm_testing(Path(sys.argv[1]), histories)
        share = ours.flops / ours.seconds / rate
        print(f"{name}: {ours.seconds:.3f} s a question, at {share:.0%} of the matrix rate")
        print(f"One generate for each: {plain.seconds:.3f} s")
