import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from vda.data.batches import DialogBatches, QuestionBatches
from vda.data.dialogs import tokenize_dialogs
from vda.data.questions import tokenize_questions
from vda.data.split import make_split
from vda.data.tokenizer import build_tokenizer
from vda.datasets.dataset import read_dataset
from vda.datasets.discovery import discover
from vda.datasets.pictures import list_pictures
from vda.extractors.store import RegionStore, write_shard
from vda.scenes.generate import generate

from helpers import CHECKOUT, commit, copy_project, sh

BROWSERS = ("chromium", "chromium-browser", "google-chrome")

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
# A run in the background ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """DVC's long run starts first, so that no other process sits waiting for it."""
    items.sort(key=lambda item: "by_dvc" not in getattr(item, "fixturenames", ()))


@pytest.fixture(scope="session")
def real_data():
    """The samples of COCO, VQA v2 and VisDial that docs/reference/datasets.md describes."""
    folder = Path(os.environ.get("DATA") or CHECKOUT.parent / "shared/data").resolve()
    if not (folder / "golden").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the real samples are not in {folder}; set DATA to their place")
    return folder


@pytest.fixture(scope="session")
def detectron2():
    """Its interpreter, and a way to run detectron2_side.py with it."""
    python = CHECKOUT / ".conda/detectron2/bin/python"
    if not python.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("detectron2's environment is missing; `make detectron2` creates it")
    script = CHECKOUT / "tests/detectron2_side.py"
    return SimpleNamespace(python=python, run=lambda at, *words: sh(at, python, script, *words))


@pytest.fixture
def browser_page():
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := next(filter(None, map(shutil.which, BROWSERS)), None)):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no browser is on the PATH; install one of {', '.join(BROWSERS)}")
    expect.set_options(timeout=30_000)
    # It can reach this machine alone.
    isolated = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=isolated).new_page()


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    generate(root, seed=0, train_images=40, val_images=12, questions_per_image=8)
    return root


@pytest.fixture
def own_scenes(scenes, tmp_path):
    """A copy to damage."""
    return Path(shutil.copytree(scenes, tmp_path / "own"))


@pytest.fixture(scope="session")
def world(scenes, tmp_path_factory):
    """The scenes as arrays, with random regions: 1 to 5 for each image."""
    keys = list_pictures(scenes, ["images"])
    data = read_dataset(scenes, discover(scenes), keys)
    data.require_sound()
    val = data.dialogs["val"]
    texts = [q.text for q in data.questions["train"].questions] + val.answers
    texts += [text for d in val.dialogs for r in d.rounds for text in (d.caption, r.question)]
    tokenizer = build_tokenizer(texts, min_count=1, max_tokens=20)
    questions = tokenize_questions(data, tokenizer)
    split = make_split(
        questions, "v2", seed=0, crossover=0, held_out=0.1, shifted=0.2, min_answer_count=1
    )
    dialogs = tokenize_dialogs(
        val,
        data.pictures["dialogs", "val"],
        tokenizer,
        data.relevance["val"],
        data.references["val"],
    )

    torch.manual_seed(0)
    found = [(torch.randn(1 + n % 5, 6), torch.rand(1 + n % 5, 4)) for n in range(len(keys))]
    shard = tmp_path_factory.mktemp("regions") / "regions.h5"
    write_shard(shard, keys, found, most=5, width=6, extractor="random")
    store = RegionStore([shard])
    return SimpleNamespace(
        data=data,
        tokenizer=tokenizer,
        questions=questions,
        split=split,
        dialogs=dialogs,
        store=store,
        question_batches=QuestionBatches(split.train, 32, questions, split, store),
        dialog_batches=DialogBatches(np.arange(12), 12, dialogs, store),
    )


@pytest.fixture(scope="session")
def small_detr(tmp_path_factory):
    """A folder with DETR's architecture, narrow and random."""
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    torch.manual_seed(0)
    backbone = ResNetConfig(hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"])
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 6}
    model = DetrForObjectDetection(DetrConfig(backbone_config=backbone, **sizes))
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    model.save_pretrained(folder := tmp_path_factory.mktemp("detr"))
    return folder


@pytest.fixture(scope="session")
def vlms(tmp_path_factory):
    """Tiny random vision-language models, by architecture."""
    from random_vlm import save_random_vlm

    kinds = "idefics3", "llava", "qwen2_vl"
    return {kind: save_random_vlm(tmp_path_factory.mktemp(kind), kind) for kind in kinds}


def finished_project(tmp_path_factory, *runner):
    """This process's copy of the tiny pipeline, which the first process to need it runs."""
    base = tmp_path_factory.getbasetemp()
    project = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"by-{runner[0]}"
    with FileLock(f"{project}.lock"):
        if not (done := project.with_suffix(".done")).exists():
            sh(base, "vda", "init", project, "--preset", "tiny")
            sh(project, *runner)
            done.touch()
    return copy_project(project, tmp_path_factory.mktemp(runner[0]))


@pytest.fixture(scope="session")
def by_snakemake(tmp_path_factory):
    """The tiny pipeline, run once by Snakemake. Tests that change it take a copy."""
    return finished_project(tmp_path_factory, "snakemake", "--cores", 8)


@pytest.fixture(scope="session")
def by_dvc(tmp_path_factory):
    """The same, run once by DVC and committed."""
    commit(project := finished_project(tmp_path_factory, "dvc", "repro"))
    return project


@pytest.fixture
def vda(monkeypatch, capsys, tmp_path_factory):
    """Run the command in this process: (exit status, output, errors)."""
    from vda.cli import main

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    # Its locks on GPUs are its own, so that no job says that it waits for another test.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.getbasetemp()))

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["vda", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
