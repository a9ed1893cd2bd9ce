"""The examples of docs/extending.md, as they stand there."""

import re

import pytest
import torch

from vda.models import dialog

from helpers import CHECKOUT, build, copy_project, edit_params, jobs_run, rows, sh

EXAMPLES = dict(
    re.findall(r"```python\n# (\S+)\n(.*?)```", (CHECKOUT / "docs/extending.md").read_text(), re.S)
)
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
    assert after[:-1] == before[:-1]
    assert after[-1] != before[-1]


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
