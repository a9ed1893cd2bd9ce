"""Several processes: one model through DDP, and a GPU for each job."""

import json
import os
import pickle
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from vda.errors import InputError
from vda.models import dialog, vqa
from vda.ops.devices import prepare
from vda.pipeline import processes
from vda.progress import say
from vda.training import distributed
from vda.training.optimizer_step import OptimizerStep

from helpers import build, copy_project, edit_params, jobs_run, rows, sh

CASES = [(vqa, "vda", 15), (vqa, "vda", 1), (vqa, "advreg", 15)]
CASES += [(dialog, name, 5) for name in ("lf", "mvan", "vda-soft")]


def gradients(model, batches, rows):
    """Of one step, the critic's included, at a learning rate that changes nothing."""
    mine, factor = distributed.divide(rows, batches.weights(rows))
    names, values = OptimizerStep(model, 0.0, None)(
        batches.batch(mine, np.random.default_rng(0)), 1, 1, factor
    )
    losses = dict(zip(names, values.tolist(), strict=True))
    return losses, {name: w.grad for name, w in model.named_parameters() if w.grad is not None}


def all_gradients(folder):
    prepare("cpu", threads=1)
    world, found = pickle.loads((folder / "world").read_bytes()), {}
    world.dialogs.question[0, 3:] = 0  # so that the processes have unequal shares
    for tokens in (world.questions.tokens, world.dialogs.tokens[1:]):
        tokens[:, :3], tokens[:, 3:] = tokens[:, :3].clip(min=1), 0
    for family, name, size in CASES:
        model = build(family.MODELS[name], world, dropout=0.0, club_weight=0.0)
        batches = world.question_batches if family is vqa else world.dialog_batches
        found[f"{name}, {size} rows"] = gradients(model, batches, batches.rows[:size])
    torch.save(found, folder / f"{distributed.size()}-{distributed.rank()}")


def test_two_processes_give_the_gradients_of_one(world, tmp_path):
    """Except where the docs say otherwise: dropout, CLUB, and sentences of unequal length."""
    (tmp_path / "world").write_bytes(pickle.dumps(world))
    all_gradients(tmp_path)
    processes.in_processes(2, partial(all_gradients, tmp_path), on_gpus=False)
    alone, first, second = (torch.load(tmp_path / name) for name in ("1-0", "2-0", "2-1"))
    assert_close(first, second, atol=0, rtol=0)
    for name, (losses, expected) in alone.items():
        assert_close(first[name][1], expected, atol=1e-5, rtol=1e-4, msg=lambda m, n=name: n + m)
        assert first[name][0]["answer"] == pytest.approx(losses["answer"], rel=1e-5)


def test_a_job_in_two_processes_gives_the_metrics_of_one(by_snakemake, tmp_path):
    project, found = copy_project(by_snakemake, tmp_path), []
    changes = {"model.dropout": 0.0, "sweep.gammas": [], "stages.vqa_figures": []}
    changes |= {"sweep.transferred": [], "stages.dialog_tables": [], "stages.splits": ["v2"]}
    changes |= {"stages.dialog_figures": []}
    for count in (1, 2):
        edit_params(project, changes | {"pretrain.processes": count})
        assert "data/models/vqa/v2/updn/seed0" in jobs_run(sh(project, "snakemake", "--cores", 8))
        row, _ = rows(project, "table1.csv")
        curves = (project / "data/models/vqa/v2/updn/seed0/curves.json").read_text()
        found.append((row, np.array(json.loads(curves)["loss/total"])))
    assert found[0][0] == found[1][0]
    np.testing.assert_allclose(found[0][1], found[1][1], rtol=1e-4)


def refuse():
    if distributed.rank():
        raise InputError("The second process found this.")
    distributed.gather(None)


def test_a_refusal_in_one_process_stops_all_with_its_message():
    with pytest.raises(InputError, match="second process"):
        processes.in_processes(2, refuse, on_gpus=False)


def test_parallel_jobs_each_get_their_own_gpus(monkeypatch, tmp_path):
    """The GPUs are imaginary, and the locks real."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)

    def start(jobs, wanted):
        monkeypatch.setenv(processes.VISIBLE, "4,5,7")
        assert jobs.enter_context(processes.own_gpus(wanted, "auto"))
        return os.environ[processes.VISIBLE]

    with ExitStack() as first, ExitStack() as later:
        assert (start(first, 2), start(later, 1)) == ("4,5", "7")
        monkeypatch.setattr("time.sleep", lambda _: first.close())  # the third waits for the first
        assert start(later, 1) == "4"
        with pytest.raises(InputError, match="this host has 3 GPUs"):
            start(later, 4)


def test_a_line_is_one_write_so_that_parallel_jobs_cannot_split_it(monkeypatch):
    writes = []
    monkeypatch.setattr("sys.stderr", SimpleNamespace(write=writes.append, flush=lambda: None))
    say("wrote data/corpus")
    assert writes == ["wrote data/corpus\n"]
    assert jobs_run(f"Select jobs to execute...{writes[0]}\n") == {"data/corpus"}
