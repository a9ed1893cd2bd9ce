"""The jobs that are off by default. test_graph.py holds both runners to the same commands."""

import json
import re

import numpy as np
import pytest
import sacrebleu
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from vda.data.pairs import Pairs
from vda.datasets.discovery import discover
from vda.datasets.parallel import read_parallel
from vda.models import dialog, vqa
from vda.pipeline.receipts import stale_jobs
from vda.pipeline.table import planned
from vda.settings.loading import load_settings

from helpers import CHECKOUT, MINILM, copy_project, edit_params, rows, sh, write_parallel


@pytest.fixture
def run_in_process(vda, monkeypatch):
    """Run the jobs that are due, with these changes to the settings."""

    def run(project, changes):
        monkeypatch.chdir(project)
        monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
        edit_params(project, changes)
        plan = planned(load_settings())
        due = stale_jobs(plan)
        for job in filter(due.__contains__, plan.jobs):
            status, _, errors = vda(*job.command.split())
            assert status == 0, errors
            assert "warning" not in errors

    return run


@pytest.fixture
def project(by_snakemake, tmp_path):
    return copy_project(by_snakemake, tmp_path)


def load(path):
    return json.loads(path.read_text())


def test_each_further_model_is_one_word(project, run_in_process):
    answering = [name for name in vqa.MODELS if name != "vda"]
    ranking = ["lf", "rva", "mca-i-h", "mvan", "lf-gen"]
    changes = {"sweep.vqa_models": answering, "sweep.from_scratch": ranking, "sweep.dense": ["vda"]}
    run_in_process(project, changes | {"stages.splits": ["cp"], "stages.vqa_figures": []})
    assert [row["model"] for row in rows(project, "table1.csv")] == [
        *answering,
        "vda",
        "rarest-answer",
    ]
    table = {row["model"]: row for row in rows(project, "table2.csv")}
    assert list(table) == [*ranking, "vda-soft", "vda", "vda-dense", "prior"]
    assert table["vda-dense"]["ndcg"] != table["vda"]["ndcg"]
    answers = load(project / "data/scores/dialog/lf-gen/seed0/answers.json")
    assert len(answers) == 300
    assert list(answers[0]) == ["image_id", "round_id", "question", "answer"]


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_pretrained_encoder_serves_both_stages(project, run_in_process, fine_tune):
    changes = {"model.text_encoder": MINILM, "model.fine_tune": fine_tune, "sweep.vqa_models": []}
    changes |= {"stages.splits": ["cp"], "sweep.transferred": ["vda"], "stages.vqa_figures": []}
    changes |= {"sweep.dense": ["vda"], "dense.epochs": 1}
    run_in_process(project, changes | {"pretrain.epochs": 1, "transfer.epochs": 1})
    # One epoch hardly heeds the history, so the noise shows only in unrounded scores.
    scored = project / "data/scores/dialog"
    scores = [load(scored / model / "seed0/scores.json") for model in ("vda", "vda-dense")]
    assert any(of["noisy"]["mrr_expected"] != of["clean"]["mrr_expected"] for of in scores)
    weights = load_file(project / "data/models/dialog/vda/seed0/weights.safetensors")
    assert any("transformer" in name for name in weights) == fine_tune
    kinds = {np.load(path).dtype.name for path in project.glob("data/tmp/prepared/**/*.npy")}
    assert kinds == {"int32" if fine_tune else "float16"}  # word pieces, or vectors
    dense = load_file(project / "data/models/dialog/vda-dense/seed0/weights.safetensors")
    moved = {name: np.abs(dense[name] - weights[name]).max() for name in weights}
    assert all(step < 2e-4 for name, step in moved.items() if "transformer" in name)
    assert max(moved.values()) > 5e-4


def test_recurrent_models_start_from_the_word_vectors(project, run_in_process):
    vector = np.arange(16) / 16
    (project / "data/scenes/glove.txt").write_text(f"red {' '.join(map(str, vector))}\n")
    changes = {"data.files.word_vectors": "glove.txt", "stages.generate": []}
    changes |= {
        "sweep.transferred": [],
        "sweep.from_scratch": ["rva"],
        "transfer.learning_rate": 1e-9,
    }
    run_in_process(
        project, changes | {"stages.splits": [], "stages.vqa_tables": [], "stages.vqa_figures": []}
    )
    folder = project / "data/models/dialog/rva/seed0"
    table = load_file(folder / "weights.safetensors")["question_encoder.embedding.weight"]
    red = Tokenizer.from_file(str(folder / "tokenizer.json")).token_to_id("red")
    np.testing.assert_allclose(table[red], vector, atol=1e-6)


def test_captions_from_the_dialogs(project, run_in_process):
    output = sh(project, "snakemake", "--cores", 1, "reports/captions.csv", status=2)
    assert "Add it to stages.writing" in output
    writers = ["no-attention", "hard-late"]
    longer = {"writing.epochs": 20, "writing.batch_size": 8}
    run_in_process(project, {"stages.writing": ["captions"], "sweep.writers": writers, **longer})
    table = rows(project, "captions.csv")
    assert [row["model"] for row in table] == writers
    assert all(float(row["bleu"]) > 50 for row in table)  # they all start alike
    assert (project / "reports/figures/captions.png").stat().st_size


def test_cocos_captions_come_first_and_no_test_picture_is_trained_on(
    own_scenes, vda, tmp_path, monkeypatch
):
    for side, images in ("train", range(1, 21)), ("val", [20, 41, 41]):
        notes = [{"image_id": image, "caption": f"Image {image}.\n"} for image in images]
        (own_scenes / f"captions_{side}2014.json").write_text(json.dumps({"annotations": notes}))
    for old in own_scenes.glob("images/train2014/*020.png"):
        (own_scenes / "images/val2014" / old.name.replace("train", "val")).hardlink_to(old)
    assert "val captions: 3" in vda("init", tmp_path / "p", "--data", own_scenes)[1]
    monkeypatch.chdir(tmp_path / "p")
    edit_params(tmp_path / "p", {"stages.writing": ["captions"], "data.files.train_captions": None})
    assert vda("index")[0] == vda("pair", "captions")[0] == 0
    train, test = (Pairs.load(tmp_path / f"p/data/pairs/captions/{s}") for s in ("train", "test"))
    assert test.references == [["Image 20."], ["Image 41."] * 2]
    assert train.references[0][0].startswith("a picture of some shapes")
    assert not set(train.sources) & set(test.sources)


def test_parallel_text_reaches_its_table_with_no_edit_but_the_size(vda, tmp_path, run_in_process):
    root, project = write_parallel(tmp_path / "numbers"), tmp_path / "p"
    assert "1,286, from train.de into train.en" in vda("init", project, "--data", root)[1]
    run_in_process(project, {"writing.embedding": 16, "writing.width": 48, "writing.epochs": 12})
    plain, attending = rows(project, "translation.csv")
    assert (plain["model"], attending["model"]) == ("no-attention", "additive")
    assert float(attending["bleu"]) > 60
    written = [
        p["written"]
        for p in load(project / "data/scores/translation/additive/seed0/predictions.json")
    ]
    official = sacrebleu.corpus_bleu(written, [(root / "test.en").read_text().splitlines()])
    assert float(attending["bleu"]) == pytest.approx(official.score, abs=0.006)
    assert "Nothing to be done" in sh(project, "snakemake", "--cores", 1)
    assert Pairs.load(project / "data/pairs/translation/held_out").sources[0] == "Zwei."


def test_captions_of_absent_pictures_are_left_out(own_scenes, vda, tmp_path):
    notes = {"annotations": [{"image_id": 999, "caption": "A cat."}]}
    (own_scenes / "captions_train2014.json").write_text(json.dumps(notes))
    assert vda("check", own_scenes)[0] == 2
    assert "left out: captions_train2014" in vda("init", tmp_path / "p", "--data", own_scenes)[1]
    assert load_settings(tmp_path / "p/params.yaml").data.files.train_captions is None


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_stray_carriage_return_shifts_no_pair(tmp_path, end):
    for name, lines in ("de", ["a\rb", "c"]), ("en", ["d", "e\rf"]):
        (tmp_path / name).write_bytes(end.join(lines).encode())
    assert read_parallel(tmp_path / "de", tmp_path / "en") == [("a b", "d"), ("c", "e f")]


def test_english_is_the_target_wherever_it_sorts(tmp_path):
    root = write_parallel(tmp_path / "text")
    for path in list(root.glob("*.de")):
        path.rename(path.with_name(f"{path.stem.replace('val', 'dev')}.FR"))
    layout = discover(root)
    assert (layout.val_source, layout.val_target) == ("dev.FR", "val.en")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("train.en", lambda text: text + "One.\n", "has 1,286 lines, and"),
        ("val.de", lambda text: text.replace("Zwei.", " ", 1), "val.de, line 1: it is empty"),
        ("test.en", None, "test.en is missing"),
    ],
)
def test_faulty_parallel_text_gets_one_message(vda, tmp_path, name, change, message):
    path = write_parallel(tmp_path / "text") / name
    path.write_text(change(path.read_text())) if change else path.unlink()
    status, _, errors = vda("check", path.parent)
    assert (status, len(errors.splitlines())) == (2, 1)
    assert message in errors


def test_the_docs_give_each_models_size_under_the_paper_preset(scenes, vda, tmp_path):
    """BERT aside, whose download belongs to the long checks."""
    assert vda("init", tmp_path / "p", "--preset", "paper", "--data", scenes)[0] == 0
    settings = load_settings(tmp_path / "p/params.yaml")
    data = {"words": 12_000, "answers": 3129, "region_width": 2048, "question_types": 65}
    listed = re.findall(
        r"^\| `(\S+)` \| (\w+) \| ([\d.]+) M",
        (CHECKOUT / "docs/reference/models.md").read_text(),
        re.M,
    )
    counted = []
    for task, family in ("VQA", vqa), ("dialog", dialog):
        for name in family.MODELS:
            offered = (
                settings.offered_to(name, task.lower()) | data | {"gamma": 0, "text_encoder": None}
            )
            size = sum(w.numel() for w in family.find(name, tmp_path).build(offered).parameters())
            counted.append((name, task, f"{size / 1e6:.1f}"))
    assert listed == counted
