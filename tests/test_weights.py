"""Pretrained weights count by their contents, since a name can stay while they change."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load, save
from transformers import BertConfig, BertModel, BertTokenizer

import vda as package
from vda.data.sources import Sources
from vda.errors import InputError
from vda.models import pretrained, vqa
from vda.pipeline.receipts import stale_jobs
from vda.pipeline.recipes import recipe_of
from vda.pipeline.table import planned
from vda.settings.loading import load_settings

from helpers import build, edit_params, jobs_run, sh

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "circle", "what", "is"]
MODEL = "data/models/vqa/v2/vda-0.5/seed0"


@pytest.fixture
def bert(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(WORDS), intermediate_size=8, **sizes)
    BertModel(config, add_pooling_layer=False).save_pretrained(folder := tmp_path / "bert")
    BertTokenizer({word: n for n, word in enumerate(WORDS)}).save_pretrained(folder)
    return folder


def change(folder, part="weights"):
    if part == "weights":
        weights = load((path := folder / "model.safetensors").read_bytes())
        path.write_bytes(save({k: v * 0.5 for k, v in weights.items()}, {"format": "pt"}))
    elif part == "tokenizer":
        content = json.loads((path := folder / "tokenizer.json").read_text())
        content["model"]["vocab"] |= {"red": 6, "circle": 5}
        path.write_text(json.dumps(content))
        pretrained._tokenizer.cache_clear()
    else:
        content = json.loads((path := folder / "config.json").read_text())
        path.write_text(json.dumps(content | {"hidden_act": "sigmoid"}))


@pytest.fixture
def project(own_scenes, small_detr, bert, vda, tmp_path, monkeypatch):
    shutil.rmtree(own_scenes / "visdial")
    shutil.copytree(small_detr, tmp_path / "detr")
    vda("init", tmp_path / "p", "--preset", "tiny", "--data", own_scenes)
    monkeypatch.chdir(tmp_path / "p")
    changes = {
        "regions.extractor": "detr",
        "regions.weights": "../detr",
        "regions.short_side": 32,
        "stages.shards": [0],
    }
    changes |= {"model.overrides": {"vda": {"text_encoder": str(bert)}}, "pretrain.epochs": 1}
    edit_params(Path(), changes | {"stages.splits": ["v2"]})
    return Path()


def train(vda):
    for job in "index", "extract 0", "tokenize", "split v2", "pretrain vda --gamma 0.5 --split v2":
        assert vda(*job.split())[0] == 0


def stale():
    jobs = stale_jobs(planned(load_settings()))
    return {job.folder.as_posix() for job in jobs} & {MODEL, "data/regions/0"}


@pytest.mark.parametrize("runner", ["snakemake", "dvc"])
def test_changed_weights_rerun_what_read_them(project, bert, runner):
    command = {
        "snakemake": ("snakemake", "--cores", 1, f"{MODEL}/receipt.json"),
        "dvc": ("dvc", "repro", "pretrain_gamma"),
    }[runner]
    assert MODEL in jobs_run(sh(project, *command))
    (bert / "README.md").write_text("A note.")
    assert jobs_run(sh(project, *command)) == set()
    change(bert)
    assert jobs_run(sh(project, *command)) == {MODEL}
    change(project / "../detr")
    assert jobs_run(sh(project, *command)) == {MODEL, "data/regions/0"}

    recipe = project / "data/tmp/recipes/models/vqa/v2/vda-0.5/seed0.json"
    before = json.loads(recipe.read_text())
    shutil.rmtree(bert)  # weights that are out of reach have not changed
    assert (
        before["weights"] == recipe_of(plan := planned(load_settings()), plan.job(MODEL))["weights"]
    )
    assert before["weights"]
    assert stale() == set()


def test_a_hub_model_counts_the_same_before_and_after_its_download(project, bert, vda, monkeypatch):
    """The hub here is a folder, whose files reach the cache when they are asked for."""
    import huggingface_hub as hub

    cache, commit = project.resolve().parent / "cache", "a" * 40

    def download(name, file, revision=None):
        (snapshot := cache / "models--org--bert/snapshots" / commit).mkdir(0o777, True, True)
        return shutil.copy(bert / file, snapshot)

    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(hub, "hf_hub_download", download)
    monkeypatch.setattr("vda.stages.pretrain.run", lambda: None)
    edit_params(project, {"model.overrides.vda.text_encoder": "org/bert"})
    assert (len(stale()), cache.exists()) == (2, False)
    train(vda)
    assert stale() == set()
    shutil.rmtree(cache)
    commit = "b" * 40  # of the same files
    assert stale() == set()
    change(bert)
    commit = "c" * 40
    assert stale() == {MODEL}


@pytest.mark.parametrize("changed", ["weights.pkl", "configs/mine.yaml", "base.yaml"])
def test_detectron2s_files_count(project, vda, monkeypatch, changed):
    Path("configs").mkdir()
    Path("configs/mine.yaml").write_text('_BASE_: "../base.yaml"\n')
    Path("base.yaml").write_text("VERSION: 2\n")
    Path("weights.pkl").touch()
    regions = {"extractor": "detectron2", "config": "configs/mine.yaml", "weights": "weights.pkl"}
    edit_params(project, {f"regions.{key}": value for key, value in regions.items()})
    monkeypatch.setattr("vda.stages.extract.run", lambda: None)
    assert [vda("index")[0], vda("extract", 0)[0], stale()] == [0, 0, {MODEL}]
    Path(changed).write_text(Path(changed).read_text() + "INPUT: {FORMAT: RGB}\n")
    assert "data/regions/0" in stale()


@pytest.mark.parametrize("part", ["weights", "tokenizer", "config"])
def test_cached_sentences_follow_their_encoder(bert, world, tmp_path, part):
    def vectors():
        model = build(vqa.MODELS["vda"], world, text_encoder=str(bert))
        return (
            Sources(tmp_path, [], tmp_path, lambda: tmp_path / "cache")
            .extras(model, {})
            .sentences(["red"])
        )

    before = vectors()
    change(bert, part)
    assert not np.array_equal(vectors(), before)


@pytest.mark.parametrize(
    ("tuned", "part"),
    [(False, "weights"), (False, "tokenizer"), (False, "config"), (True, "tokenizer")],
)
def test_a_stored_model_refuses_a_changed_encoder(project, bert, vda, tuned, part):
    edit_params(project, {"model.fine_tune": tuned})
    train(vda)
    assert vda("export", MODEL, "../out")[0] == 0
    if tuned:  # it has its own
        change(bert)
    package.load(MODEL)
    change(bert, part)
    with pytest.raises(InputError, match=re.escape(f"another text encoder than {bert}")):
        package.load(MODEL)
    package.load("../out")
