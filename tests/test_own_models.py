"""The examples of docs/how-to/own-model.md, as they stand there."""

import re
from pathlib import Path

import pytest
import torch

from vda.evaluation.peeking import peeks_at
from vda.models import dialog, vqa
from vda.pipeline.code import Code
from vda.pipeline.digests import Digests

from helpers import (
    CHECKOUT,
    assert_refused,
    build,
    copy_project,
    edit_params,
    rows,
    run_in_process,
    sh,
)

EXAMPLES = dict(
    re.findall(
        r"```python\n# (\S+)\n(.*?)```", (CHECKOUT / "docs/how-to/own-model.md").read_text(), re.S
    )
)
BAG, POOLED = EXAMPLES["models/bag.py"], EXAMPLES["models/pooled.py"]
SOFTMAX = """
from vda.nn import HistoryAttention

class Softmax(HistoryAttention):
    def forward(self, query, keys, visible):
        logits = (query[:, :, None] * keys).sum(dim=-1) / query.shape[-1] ** 0.5
        return logits.masked_fill(~visible, -1e9).softmax(dim=-1)
"""


def test_each_example_gets_its_row(by_snakemake, vda, tmp_path, monkeypatch):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    for name, code in EXAMPLES.items():
        (project / name).write_text(code)
    changes = {"sweep.transferred": ["gates"], "sweep.from_scratch": ["bag", "bag-gen"]}
    changes |= {"sweep.vqa_models": ["pooled"], "model.overrides": {"gates": {"offset": -2.0}}}
    edit_params(project, changes | {"stages.dialog_figures": [], "stages.vqa_figures": []})
    run_in_process(vda)
    assert [row["model"] for row in rows(project, "table1.csv")] == [
        "pooled",
        "vda",
        "rarest-answer",
        "prior",
    ]
    assert [row["model"] for row in rows(project, "table2.csv")] == [
        "bag",
        "bag-gen",
        "gates",
        "prior",
    ]


@pytest.mark.parametrize(
    "line",
    [
        "import helper",
        "from models import helper",
        "from . import helper",
        "from lib import helper",
    ],
)
def test_a_model_may_import_helpers_and_gets_those_of_its_own_project(tmp_path, monkeypatch, line):
    codes = set()
    for value in (1, 2):
        monkeypatch.chdir(tmp_path)
        for name, text in {
            "models/mine.py": f"{line}{SOFTMAX}    value = helper.VALUE\n",
            f"{'lib' if 'lib' in line else 'models'}/helper.py": f"VALUE = {value}\n",
        }.items():
            (path := tmp_path / f"p{value}" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        monkeypatch.chdir(tmp_path / f"p{value}")
        assert dialog.find("mine", Path("models")).parts["attention"].value == value
        codes.add(Code(Digests(tmp_path / "none.json")).digest(["models/mine.py"]))
    assert len(codes) == 2


def test_a_softmax_of_ones_own_is_vda_soft(world, tmp_path):
    (tmp_path / "mine.py").write_text(SOFTMAX)
    own, soft = (build(dialog.find(name, tmp_path), world) for name in ("mine", "vda-soft"))
    batch = next(iter(world.dialog_batches))
    torch.testing.assert_close(own(batch).output, soft(batch).output)


def test_a_fault_in_a_constructor_is_found_before_any_job(vda, tmp_path):
    vda("init", tmp_path)
    (tmp_path / "models/mine.py").write_text(SOFTMAX + "    def __init__(self): nn.Linear(1, 1)\n")
    edit_params(tmp_path, {"sweep.from_scratch": ["mine"]})
    output = sh(tmp_path, "snakemake", "--cores", 1, status=2)
    assert "models/mine.py, line 8: NameError" in output
    assert "Traceback" not in output


def test_an_attention_that_forgets_the_mask_still_sees_no_later_turn(world, tmp_path):
    (tmp_path / "mine.py").write_text(SOFTMAX.replace(".masked_fill(~visible, -1e9)", ""))
    model, batch = build(dialog.find("mine", tmp_path), world), next(iter(world.dialog_batches))
    before = model(batch).output
    batch.history.tokens[:, 5:] = batch.history.tokens[:, 5:].flip(0)
    torch.testing.assert_close(model(batch).output[:, :5], before[:, :5])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import torch\ndef f(:\n", "models/mine.py, line 2: SyntaxError"),
        ("\n\nimport nothing_like_it\n", "models/mine.py, line 3: ModuleNotFoundError"),
        ("from vda.nn import DialogModel\n", "defines 0 subclasses of vda.nn.DialogModel or"),
        (SOFTMAX + "    def __init__(self, heads): ...\n", "the argument 'heads', which is no"),
        (SOFTMAX + "    def __init__(self, beta=2.0): ...\n", "'beta' has a default of its own"),
        (SOFTMAX + "    def __init__(self, club_weight=1): ...\n", "'club_weight' has a default"),
        (BAG.replace("width: int)", "width: int, beta=3)"), "would be given its value, 0.5"),
        (BAG + "    asks_for = ['pixels']\n", "asks_for is ['pixels']. List some of"),
        (BAG + "    def prepare_picture(self, image): ...\n", 'Add "pictures" to its asks_for'),
    ],
)
def test_a_faulty_file_stops_the_first_job(vda, tmp_path, monkeypatch, code, message):
    vda("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/mine.py").write_text(code)
    edit_params(tmp_path, {"sweep.from_scratch": ["mine"]})
    status, _, errors = vda("recipes")
    assert (status, len(errors.splitlines())) == (2, 1)
    assert message in errors


PALETTE = EXAMPLES["models/palette.py"]
CHEATS = {
    "batch.target, the": PALETTE.replace(
        "return shares *", "return batch.target[..., None] + shares *"
    ),
    "or a later round": PALETTE.replace(
        "batch.question.strings", "batch.question.strings[:, ::-1]"
    ),
    "batch.targets": POOLED.replace("Answers(self", "Answers(batch.targets + self"),
    "batch.target,": BAG.replace("Reading(self", "Reading(batch.target[..., None] + self"),
    "a later round": BAG.replace("= batch.visible /", "= torch.ones_like(batch.visible) /"),
    "own answer": BAG.replace("(batch.history)", "(batch.earlier_answers).roll(-1, 1)"),
    "round 1's": BAG.replace(
        "= shares @", "= batch.history.lengths.roll(-1, 1)[..., None] + shares @"
    ),
}


@pytest.mark.parametrize("read", CHEATS)
def test_a_model_that_reads_the_answers_is_stopped_before_it_trains(
    by_snakemake, vda, tmp_path, monkeypatch, read
):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    (project / "models/mine.py").write_text(CHEATS[read])
    is_vqa = "VqaModel" in CHEATS[read]
    edit_params(project, {"sweep.vqa_models" if is_vqa else "sweep.from_scratch": ["mine"]})
    command = ["pretrain", "mine", "--split", "v2"] if is_vqa else ["transfer", "mine"]
    assert_refused(vda(*command, "--seed", 0), read)


@pytest.mark.parametrize(
    ("family", "name"), [(family, name) for family in (vqa, dialog) for name in family.MODELS]
)
def test_no_honest_model_is_taken_for_a_cheat(world, family, name):
    batches = world.question_batches if family is vqa else world.dialog_batches
    assert peeks_at(build(family.MODELS[name], world), next(iter(batches))) is None


def test_evaluation_withholds_the_targets(world):
    assert not next(world.question_batches.on(torch.device("cpu"))).targets.any()
    assert not next(world.dialog_batches.on(torch.device("cpu"))).target.any()


@pytest.mark.parametrize(
    ("code", "kind"), [("\n\nnothing\n", "NameError"), ("\n\ndef f(:\n", "SyntaxError")]
)
def test_a_fault_in_a_helper_names_the_helper(vda, tmp_path, monkeypatch, code, kind):
    vda("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("models/mine.py").write_text(f"import helper{SOFTMAX}")
    Path("models/helper.py").write_text(code)
    edit_params(tmp_path, {"sweep.from_scratch": ["mine"]})
    assert_refused(vda("recipes"), f"models/helper.py, line 3: {kind}")
