"""Our training and evaluation beside a plain reference, at the published sizes. Linux only.

python benchmarks/speed.py [DATA]     # or `make bench DATA=...`

It prints the ratios, and writes them to reports/bench.csv. docs/explanation/speed.md explains each.
"""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from vda.errors import VdaError
from vda.files import atomic
from vda.ops.devices import hardware
from vda.progress import say

import trials
from material import Material, prepare_material, with_a_picture_each
from trials import AUTO

OUTPUT = Path("reports/bench.csv")
COLUMNS = (
    *("work", "ratio", "ratio_tuned", "ours", "reference", "tuned", "unit"),
    *("share_of_matmul_rate", "share_waiting_for_data", "precision", "data", "hardware"),
)


def alone(trial: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, so that no trial inherits another's settings, caches or peak of memory."""
    say(" ".join([trial.__name__, *(word for word in arguments if isinstance(word, str))]))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(trial, *arguments).result()


def measure(material: Material, data: Path | None) -> Iterator[dict[str, Any]]:
    rates = {name: trials.multiply_rate(name) for name in {"float32", AUTO}}

    def row(work: str, precision: str, *found: Any) -> dict[str, Any]:
        ours, plain, *tuned = found
        best = tuned[0].seconds if tuned else None
        return _compared(work, "s", ours.seconds, plain.seconds, best) | {
            "share_of_matmul_rate": ours.flops / ours.seconds / rates[precision],
            # Only there does every image of every step come from the disk.
            "share_waiting_for_data": ours.waiting if work == "updn_train_shuffled" else None,
            "precision": precision,
        }

    lf = [alone(trials.reference_training, material, "lf", how) for how in ("packed", "bucketed")]
    steps = {}
    for work, model, precision, negatives in (
        ("lf_train_fp32", "lf", "float32", None),
        ("lf_train_bf16", "lf", "bfloat16", None),
        ("vda_train", "vda", AUTO, None),
        ("lf_train_sampled", "lf", AUTO, 9),
    ):
        if precision in rates:
            steps[work] = alone(trials.our_training, material, model, precision, negatives)
            yield row(work, precision, steps[work], *lf)
    step = steps.get("lf_train_bf16", steps["lf_train_fp32"])
    peaks = (found.gigabytes for found in (step, *lf))
    yield _compared("train_memory", "GB", *peaks) | {"precision": AUTO}

    plain = [alone(trials.reference_evaluation, material, how) for how in ("packed", "bucketed")]
    for work, precision in (
        ("evaluate_fp32", "float32"),
        ("evaluate_bf16", "bfloat16"),
    ):
        if precision in rates:
            ours = alone(trials.our_evaluation, material, precision)
            yield row(work, precision, ours, *plain)

    updn = [
        alone(trials.reference_training, material, "updn", how) for how in ("padded", "bucketed")
    ]
    for work, questions in (
        ("updn_train", material),
        ("updn_train_shuffled", with_a_picture_each(material)),
    ):
        ours = alone(trials.our_training, questions, "updn", AUTO)
        yield row(work, AUTO, ours, *updn)

    try:
        bare, whole = alone(trials.extraction, material)
        yield _compared("extract", "s", whole.seconds, bare.seconds, None) | {"precision": AUTO}
    except VdaError as error:
        say(f"extract is left out. {error}")
    try:
        if data:
            from vlm import vlm_ranking  # here, or every trial would import transformers
            from vlm_testing import vlm_testing

            yield row("vlm_rank", AUTO, *alone(vlm_ranking, data))
            yield row("vlm_test", AUTO, *alone(vlm_testing, data, False))
            yield row("vlm_histories", AUTO, *alone(vlm_testing, data, True))
    except VdaError as error:
        say(f"The pretrained model is left out. {error}")


def _compared(
    work: str, unit: str, ours: float, plain: float, tuned: float | None
) -> dict[str, Any]:
    ratios = {"ratio": plain / ours, "ratio_tuned": tuned and tuned / ours}
    return {"work": work, **ratios, "ours": ours, "reference": plain, "tuned": tuned, "unit": unit}


def _help_seconds() -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", "from vda.cli import main; main()", "--help"],
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start


def main(data: Path | None) -> None:
    machine = f"{hardware(trials.DEVICE)}, {trials.THREADS} threads"
    context = {"data": "real samples" if data else "generated", "hardware": machine}
    if not data:
        print("The text and the photos are generated. `make bench DATA=...` uses real ones.")
    OUTPUT.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=OUTPUT.parent) as folder:  # /tmp may be no disk
        rows = [
            {key: float(f"{v:.3g}") if isinstance(v, float) else v for key, v in row.items()}
            for row in measure(prepare_material(data, Path(folder)), data)
        ]
    with atomic(OUTPUT) as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(row | context for row in rows)

    print(f"\nData: {context['data']}. Hardware: {context['hardware']}.")
    if AUTO == "float32":
        print("It has no bfloat16, so those rows are left out and the others are in float32.")
    header = (*COLUMNS[:7], "of matmul", "waiting")
    for cells in (header, *([row.get(key) or "" for key in COLUMNS[:9]] for row in rows)):
        print(f"{cells[0]:<20}" + "".join(f"{cell:>12}" for cell in cells[1:]))
    print(f"`vda --help` takes {min(_help_seconds() for _ in range(3)):.2f} s. Wrote {OUTPUT}.")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
    except VdaError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
