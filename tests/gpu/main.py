"""`make test-gpu`: extraction, training, evaluation and resume, each checked and timed.

It needs neither a network, nor Snakemake, DVC, MLflow or pydantic. A failed check does not stop the
others, so that one visit to a GPU shows every fault.
"""

import gc
import io
import os
import resource
import sys
import tempfile
import time
import traceback
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import torch

from vda.ops.devices import hardware, prepare

import checks
from rig import CASES, Case, Rig

PRECISIONS = ("float32", "bfloat16")


def every_check():
    yield "train the detector", checks.detector_training
    for kind, precisions in (
        (checks.faster_rcnn, PRECISIONS[:1]),
        (checks.detr, PRECISIONS),
        (checks.grid, PRECISIONS),
    ):
        for precision in precisions:
            check = partial(checks.extraction, kind=kind, precision=precision)
            yield f"extract {kind.__name__}, {precision}", check
    yield "kill and resume extraction", checks.resumed_extraction
    yield "kill and resume training", checks.resumed_training
    for precision in PRECISIONS:
        check = partial(checks.recomputed_dropout, precision=precision)
        yield f"recomputed dropout, {precision}", check
        yield f"gated vlm, {precision}", partial(checks.pretrained_vlm, precision=precision)
        yield f"batched vlm, {precision}", partial(checks.batched_vlm, precision=precision)
    for case in CASES:
        for precision in PRECISIONS[: 1 if case.task == "writing" else 2]:  # as in the pipeline
            yield f"{case}, {precision}", partial(checks.model, case=case, precision=precision)
    for case in Case("vqa", "updn"), Case("dialog", "lf"):
        yield f"batch sizes of {case}", partial(checks.batch_sizes, case=case)
    yield "pass sizes of BERT", checks.pass_sizes


def peak_memory(device):
    """In GB: a GPU's since the last call, or else that of this process so far."""
    if device.type == "cpu":
        unit = 1 if sys.platform == "darwin" else 1024
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    peak = torch.cuda.max_memory_allocated() / 1e9
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    return peak


def run(rig, named_checks):
    """Print a line for each, and return the names of those that failed."""
    failed = []
    for name, check in named_checks:
        try:
            with redirect_stderr(io.StringIO()):  # the pipeline's own progress
                said = "; ".join(check(rig))
            print(f"ok    {name:<34}{peak_memory(rig.device):5.1f} GB  {said}")
        except Exception:
            failed.append(name)
            print(f"FAIL  {name}\n{traceback.format_exc()}")
    return failed


def main():
    start, on_gpu = time.monotonic(), torch.cuda.is_available()
    device = prepare("auto", threads=min(8, os.cpu_count()) if on_gpu else 1)
    where = (
        f"on the GPU ({hardware(device)}), at the paper preset's sizes, with a random BERT-base"
        if on_gpu
        else f"on the CPU ({hardware(device)}), with tiny sizes and a random BERT. There is no GPU"
    )
    print(f"Running {where}.\nMemory is the peak; /s counts evaluated questions, dialogs or texts.")
    with tempfile.TemporaryDirectory() as folder:
        named_checks = list(every_check())
        failed = run(Rig(Path(folder), device, full=on_gpu), named_checks)
    passed, took = len(named_checks) - len(failed), time.monotonic() - start
    print(f"{passed} of {len(named_checks)} checks passed in {took:.0f} s, {where}.")
    return f"Failed: {'; '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
