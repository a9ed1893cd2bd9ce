"""Time and memory of the stages at scale, on generated files. Linux only.

python benchmarks/scale.py text      # the text stages at the full size of VQA v2 and VisDial
python benchmarks/scale.py regions   # every stage, on a store and on one ten times larger

Each exits with status 1 if a limit is passed.
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from ruamel.yaml import YAML

VDA = Path(sys.executable).with_name("vda")
RANDOM = np.random.default_rng(0)
WORDS = np.array([f"w{n}" for n in range(12_000)])


class Cost(NamedTuple):
    seconds: float
    peak: float  # GB, with the pages of mapped files
    own: float  # GB, without them: the system takes those back whenever it needs to


def run(project: Path, command: str) -> Cost:
    start, peaks = time.monotonic(), {"VmHWM": 0.0, "RssAnon": 0.0}
    with (log := project / "log").open("w") as out:
        job = subprocess.Popen([VDA, *command.split()], cwd=project, stdout=out, stderr=out)
        while job.poll() is None:
            status = Path(f"/proc/{job.pid}/status").read_text()
            for name, size in re.findall(r"(VmHWM|RssAnon):\s+(\d+)", status):
                peaks[name] = max(peaks[name], int(size) * 1024 / 1e9)
            time.sleep(0.05)
    if job.returncode:
        sys.exit(log.read_text())
    return Cost(time.monotonic() - start, *peaks.values())


def zipf(size: int, shape: Any) -> np.ndarray:
    return (size ** RANDOM.random(shape)).astype(int) - 1


def sentences(count: int, length: int, words: int) -> list[str]:
    return [" ".join(row) for row in WORDS[zipf(words, (count, length))].tolist()]


def write_list(path: Path, opening: str, records: Iterable[Any], closing: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.write(f"{opening}[")
        file.writelines(("," if n else "") + json.dumps(record) for n, record in enumerate(records))
        file.write(f"]{closing}")


def write_questions(root: Path, side: str, ids: range, images: range, words: int) -> None:
    """Ten answers each, of which seven agree."""
    questions = (
        {"question_id": n, "image_id": images[n % len(images)], "question": text}
        for n, text in zip(ids, sentences(len(ids), 6, words), strict=True)
    )
    said = zipf(3 * words, (len(ids), 4))[:, [0] * 7 + [1, 2, 3]]
    annotations = (
        {
            "question_id": n,
            "question_type": f"type {n % 65}",
            "answer_type": "other",
            "multiple_choice_answer": f"a{row[0]}",
            "answers": [
                {"answer": f"a{answer}", "answer_confidence": "yes", "answer_id": person}
                for person, answer in enumerate(row.tolist(), 1)
            ],
        }
        for n, row in zip(ids, said, strict=True)
    )
    for name, key, records in (
        ("OpenEnded_mscoco", "questions", questions),
        ("mscoco", "annotations", annotations),
    ):
        write_list(root / f"v2_{name}_{side}2014_{key}.json", f'{{"{key}":', records, "}")


def write_dialogs(root: Path, side: str, images: range, distinct: int, words: int) -> None:
    """Ten rounds each, with 100 candidates a round, among `distinct` questions and answers."""

    def dialogs() -> Iterator[dict[str, Any]]:
        for image, caption in zip(images, sentences(len(images), 11, words), strict=True):
            rounds = [
                {"question": row[0], "answer": row[1], "answer_options": row[1:], "gt_index": 0}
                for row in RANDOM.integers(distinct, size=(10, 101)).tolist()
            ]
            yield {"image_id": image, "caption": caption, "dialog": rounds}

    texts = {key: sentences(distinct, 6, words) for key in ("questions", "answers")}
    opening = f'{{"data":{json.dumps(texts)[:-1]},"dialogs":'
    write_list(root / f"visdial_1.0_{side}.json", opening, dialogs(), "}}")


def text(folder: Path) -> bool:
    root, project, images = folder / "data", folder / "project", range(123_287)
    write_questions(root, "train", range(443_757), images[:82_783], len(WORDS))
    write_questions(root, "val", range(443_757, 658_111), images[82_783:], len(WORDS))
    write_dialogs(root, "train", images, 380_000, len(WORDS))
    write_dialogs(root, "val", images[:2064], 45_000, len(WORDS))
    costs = {"init": run(folder, f"init {project} --preset paper --data {root}")}
    for stage in ("index", "tokenize", "split v2", "split cp", "noise words"):
        costs[stage] = run(project, stage)
    for stage, cost in costs.items():
        print(f"{stage:<10}{cost.seconds:6.0f} s{cost.peak:6.2f} GB")
    for name, path in ("raw", root), ("written", project / "data"):
        print(f"{name}: {sum(f.stat().st_size for f in path.rglob('*')) / 1e9:.2f} GB on disk")
    return all(cost.seconds < 600 and cost.peak < 8 for cost in costs.values())


def with_a_store(folder: Path, pictures: int, records: int) -> dict[str, Cost]:
    """`records` questions and dialogs, spread over 36 × 2,048 features an image; `tiny` models."""
    root, project, images = folder / "data", folder / "project", range(pictures)
    used = images[:: pictures // records]
    for side, part in ("train", used[records // 10 :]), ("val", used[: records // 10]):
        write_questions(root, side, part, part, 100)
        write_dialogs(root, side, part, 300, 100)
    with h5py.File(folder / "store.h5", "w") as file:
        file["image_id"], block = images, RANDOM.random((100, 36, 2048), np.float32)
        features = file.create_dataset("features", (pictures, 36, 2048), np.float32)
        for start in images[::100]:
            features[start : start + 100] = block
    run(folder, f"init {project} --preset tiny --data {root}")
    costs = {"import-features": run(project, "import-features ../store.h5")}
    params = YAML().load(project / "params.yaml")
    params["regions"].update(extractor="imported", stores=["store"])
    for section in ("pretrain", "transfer"):
        params[section]["epochs"] = 1
    YAML().dump(params, project / "params.yaml")
    for stage in (
        "index",
        "tokenize",
        "split cp",
        "noise words",
        "noise turns",
    ):
        costs[stage] = run(project, stage)
    for stage, flags in (
        ("pretrain", "--gamma 0.5 --split cp"),
        ("evaluate vqa", "--gamma 0.5 --split cp"),
        ("transfer", ""),
        ("evaluate dialog", ""),
    ):
        costs[stage] = run(project, f"{stage} vda {flags}")
    return costs


def regions(folder: Path) -> bool:
    """The text takes memory too, so the store grows first alone, and then with the text."""
    sizes = (1000, 1000), (10_000, 1000), (10_000, 10_000)
    base, *larger = (with_a_store(folder / str(n), *size) for n, size in enumerate(sizes))
    store, both = ({s: np.divide(costs[s], base[s]) for s in base} for costs in larger)
    print(f"{'':<36}{'10× store':<16}10× store and text")
    for stage, cost in base.items():
        ratios = "".join(f"    ×{r[stage][0]:.1f}  ×{r[stage][2]:.2f}" for r in (store, both))
        print(f"{stage:<18}{cost.seconds:4.0f} s {cost.own:.2f} GB{ratios}")
    steady = all(store[stage][2] < 1.1 for stage in ("pretrain", "transfer"))
    return steady and all(ratio[0] <= 12 for ratio in [*store.values(), *both.values()])


if __name__ == "__main__":
    if not (benchmark := {"text": text, "regions": regions}.get("".join(sys.argv[1:]))):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not benchmark(Path(scratch)))
