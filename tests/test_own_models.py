"""The examples of docs/extending.md, as they stand there."""

import re

import pytest
import torch

from vda.models import dialog, vqa
from vda.evaluation.peeking import peeks_at

from helpers import CHECKOUT, assert_refused, build, copy_project, edit_params, jobs_run, rows, sh

EXAMPLES = dict(
    re.findall(r"```python\n# (\S+)\n(.*?)```", (CHECKOUT / "docs/extending.md").read_text(), re.S)
)
BAG, POOLED = EXAMPLES["models/bag.py"], EXAMPLES["models/pooled.py"]
SOFTMAX = """
from vda.nn import HistoryAttention

class Softmax(HistoryAttention):
    def forward(self, query, keys, visible):
        logits = (query[:, :, None] * keys).sum(dim=-1) / query.shape[-1] ** 0.5
        return logits.masked_fill(~visible, -1e9).softmax(dim=-1)
"""


@pytest.mark.parametrize(
    ("runner", "command", "others"),
    [
        ("snakemake", ("snakemake", "--cores", 8), {"sweep.vqa_models": ["updn", "pooled"]}),
        ("dvc", ("dvc", "repro"), {"sweep.from_scratch": ["bag"]}),
    ],
)
def test_a_file_gets_its_row_and_an_edit_reruns_it_alone(
    request, tmp_path, runner, command, others
):
    project = copy_project(request.getfixturevalue(f"by_{runner}"), tmp_path)
    for name, code in EXAMPLES.items():
        (project / name).write_text(code)
    edit_params(project, {"sweep.transferred": ["vda-soft", "vda", "gates"], **others})
    edit_params(project, {"stages.dialog_figures": [], "stages.vqa_figures": []})
    sh(project, *command)
    before = rows(project, "table2.csv")
    [(*_, other)] = others.values()
    assert {"gates", other} < {row["model"] for row in before + rows(project, "table1.csv")}

    (project / "models/gates.py").write_text(EXAMPLES["models/gates.py"].replace("-1.0", "3.0"))
    rerun = {job for job in jobs_run(sh(project, *command)) if "resolved" not in job}
    own = {f"data/{kind}/dialog/gates/seed0" for kind in ("models", "scores")}
    assert {job for job in rerun if job.startswith("data/")} == own
    assert rerun > {"reports/table2.csv", "reports/table3.csv", "reports/index.html"}
    assert "reports/table1.csv" not in rerun
    after = rows(project, "table2.csv")
    assert [new["model"] for new, old in zip(after, before, strict=True) if new != old] == ["gates"]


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
    ],
)
def test_a_faulty_file_stops_the_first_job(vda, tmp_path, monkeypatch, code, message):
    vda("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/mine.py").write_text(code)
    edit_params(tmp_path, {"sweep.from_scratch": ["mine"]})
    status, _, errors = vda("detector")
    assert (status, len(errors.splitlines())) == (2, 1)
    assert message in errors


CHEATS = {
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
    vda("resolve", "vqa" if is_vqa else "dialog", "mine")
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
