"""The positive controls, the readings of Eq. 6, and what is logged of the terms and the codes."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression, Ridge
from torch.nn.functional import one_hot

from vda.data.noise import swap_turns
from vda.data.prepared import Extras
from vda.metrics.probes import RIDGE, read_linearly
from vda.models import dialog, vqa
from vda.models.vqa.controls import explained_variance
from vda.ops.losses import soft_cross_entropy
from vda.training.diagnosis import gradient_sizes

from helpers import build, copy_project, edit_params, rows, run_in_process


def test_explained_variance_is_the_r2_of_a_regression_on_the_groups():
    torch.manual_seed(0)
    members = one_hot(torch.randint(4, (50,)), 6)
    values = torch.randn(50, 3) + members.float() @ torch.randn(6, 3)
    residual = values - torch.tensor(LinearRegression().fit(members, values).predict(members))
    expected = 1 - residual.square().sum() / (values - values.mean(dim=0)).square().sum()
    assert float(explained_variance(values, members)) == pytest.approx(float(expected), rel=1e-4)


def test_a_probe_is_ridge_regression():
    random = np.random.default_rng(0)
    labels = random.choice([3, 5, 9], 200)
    codes, new = random.normal(size=(200, 4)) + labels[:, None] / 3, random.normal(2, 1, (50, 4))
    ridge = Ridge(RIDGE * 200 * codes.var(axis=0).mean()).fit(codes, labels[:, None] == [3, 5, 9])
    expected = np.array([3, 5, 9])[ridge.predict(new).argmax(axis=-1)]
    assert len({*expected}) > 1
    assert np.array_equal(read_linearly(codes, labels, new), expected)


def test_a_gradients_size_counts_the_answers_weights_alone_and_changes_nothing(world):
    model, batch = build(vqa.MODELS["vda"], world, dropout=0.0), next(iter(world.question_batches))
    draws, sizes = torch.get_rng_state(), gradient_sizes(model, batch, 1)
    assert torch.equal(torch.get_rng_state(), draws)
    assert not model.training
    assert all(weights.grad is None for weights in model.parameters())
    (0.4 * model.objective(batch, 1).terms["style_entropy"].value).backward()
    shared = [*model.core.encoder.parameters(), *model.core.disentangler.style.parameters()]
    expected = torch.cat([weights.grad.flatten() for weights in shared]).norm()
    assert sizes["gradient/style_entropy"] == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.parametrize(
    ("reading", "heads"),
    [("entropy", {"style_classifier"}), ("fixed-head", set()), ("shared-head", {"classifier"})],
)
def test_each_reading_sends_the_styles_entropy_to_its_own_weights(world, reading, heads):
    model = build(vqa.MODELS["vda"], world, reading=reading)
    model.objective(next(iter(world.question_batches)), 1).terms["style_entropy"].value.backward()
    moved = {name.split(".")[0] for name, w in model.named_parameters() if w.grad is not None}
    assert moved == {"core", *heads}


def test_as_written_eq_6_repeats_the_two_losses(world):
    model = build(vqa.MODELS["vda"], world, reading="cross-entropy")
    terms = model.objective(next(iter(world.question_batches)), 1).terms
    assert terms["answer_entropy"].value == terms["answer"].value
    assert terms["style_entropy"] == (terms["style_answer"].value, -0.4)


def test_the_prior_helps_its_control_in_training_alone(world):
    model, batch = build(vqa.CONTROLS["control-prior"], world), next(iter(world.question_batches))
    alone = soft_cross_entropy(model(batch).logits, batch.targets)
    assert model.objective(batch, 1).terms["answer"].value < alone - 1


def test_the_told_gate_reads_the_needed_turn_or_else_no_false_one(world):
    model, dialogs = build(dialog.CONTROLS["control-gate"], world), world.dialogs

    def attention(version):
        batches = replace(world.dialog_batches, dialogs=version, extras=Extras(told=True))
        return model(next(iter(batches))).attention.detach().numpy()

    assert np.array_equal(attention(dialogs), np.arange(10) == dialogs.needs[..., None])
    noisy = swap_turns(replace(dialogs, needs=0 * dialogs.needs - 2), seed=0, rounds=range(3, 4))
    false = np.pad((noisy.turns != dialogs.turns).any(axis=-1)[:, :-1], ((0, 0), (1, 0)))
    assert np.array_equal(attention(noisy) > 0, np.tri(10, dtype=bool) & ~false[:, None])
    assert next(iter(world.dialog_batches)).told is None


def test_controls_reach_the_claims_and_no_table(by_snakemake, vda, tmp_path, monkeypatch):
    monkeypatch.chdir(project := copy_project(by_snakemake, tmp_path))
    changes = {"sweep.vqa_models": ["vda-noreg", *vqa.CONTROLS], "stages.splits": ["cp"]}
    changes |= {"sweep.transferred": ["vda-soft", "vda", "control-gate"], "stages.vqa_figures": []}
    changes |= {"sweep.from_scratch": ["vda-scratch"], "sweep.restarted": ["control-start"]}
    edit_params(project, changes | {"stages.dialog_figures": []})
    run_in_process(vda)
    claims = {row["claim"]: row for row in rows(project, "claims.csv")}
    assert [row["claimed"] for row in claims.values()] == ["8.39", "", "0.56", "0.95", "", ""]
    assert [name for name, row in claims.items() if row["control"]] == [*"abef"]
    assert {row["finding"] for row in claims.values()} == {"undecided"}
    assert min(float(claims[name]["control_low"]) for name in "ef") > 0
    assert float(claims["e"]["score_against"]) + float(claims["e"]["control"]) == pytest.approx(
        100, abs=0.02
    )
    assert "on held-out dialogs" in claims["d"]["note"]
    table2 = {row["model"]: row for row in rows(project, "table2.csv")}
    assert claims["c"]["score"] == table2["vda"]["mrr_expected"]
    beside = [row for row in rows(project, "claims-seeds.csv") if "one draw" in row["comparison"]]
    assert f"{float(beside[0]['score']):.2f}" == table2["vda"]["mrr_one_draw"]
    for table in project.glob("reports/*.csv"):
        assert ("control-" in table.read_text()) == (table.stem in ("claims", "claims-comparisons"))
    compared = json.loads(vda("compare", "cp/vda-0.5", "cp/vda-noreg", "--json")[1])["balanced"]
    assert [compared["low"], compared["high"]] == pytest.approx(
        [float(claims["a"][end]) for end in ("low", "high")], abs=0.006
    )
    curves = json.loads((project / "data/models/vqa/cp/vda-0.5/seed0/curves.json").read_text())
    assert {"gradient/style_entropy", "probe/answer_from_style", "kept/shifted"} <= curves.keys()
