"""When training stops, and which epoch it keeps."""

from dataclasses import replace
from itertools import chain, repeat

import pytest
import torch

from vda.models import dialog, vqa
from vda.nn import Objective, Term
from vda.settings.loading import load_settings
from vda.training.loop import train
from vda.training.schedule import Schedule, first_settled_epoch

from helpers import build, edit_params


@pytest.fixture
def two_steps(world):
    """An epoch of two batches."""
    return replace(world.question_batches, rows=world.split.train[:16], size=8)


def epochs_of(model, batches, scores, **schedule):
    """(how many ran, the one that was kept). The last of the scores repeats."""
    scores, points = chain(scores, repeat(scores[-1])), []
    kept = train(
        model,
        batches,
        lambda: next(scores),
        Schedule(learning_rate=0.01, **schedule),
        seed=0,
        log=lambda _, values: points.append(values),
    )
    return sum("held_out" in point for point in points), kept


@pytest.mark.parametrize(
    ("scores", "schedule", "expected"),
    [
        ([1, 3, 2, 4, 2, 1], {"patience": 2}, (6, 4)),
        ([1, 3, 2, 4, 2, 1], {"patience": 1}, (3, 2)),
        ([1, 3, 2, 4, 2, 1], {}, (9, 4)),  # as in a params.yaml without the key
        (range(20), {"patience": 1}, (9, 9)),
        ([5, 1], {"patience": 1, "min_steps": 11}, (6, 1)),
        ([5, 1], {"patience": 1, "min_steps": 100}, (9, 1)),
        ([3, *[2] * 6, 4], {"patience": 3, "min_steps": 12}, (9, 9)),
        ([5], {"patience": 2}, (3, 3)),
    ],
)
def test_training_ends_when_patience_or_the_ceiling_does(
    world, two_steps, scores, schedule, expected
):
    model = build(vqa.MODELS["updn"], world)
    assert epochs_of(model, two_steps, scores, epochs=9, **schedule) == expected


def test_no_epoch_is_kept_and_no_patience_spent_while_beta_rises(world, two_steps):
    model = build(vqa.MODELS["vda"], world, beta_ramp=0.5)
    falling = [9, 8, 7, 6, 5, 4, 3, 2, 1]
    assert epochs_of(model, two_steps, falling, epochs=8, patience=2) == (6, 4)
    assert epochs_of(model, two_steps, falling, epochs=50, patience=1, min_steps=12) == (6, 3)


class Late(vqa.MODELS["updn"]):
    def objective(self, batch, progress):
        [term] = super().objective(batch, progress).terms.values()
        return Objective({"answer": Term(term.value * min(progress, 0.75))})


@pytest.mark.parametrize(
    ("kind", "settled"),
    [
        (vqa.MODELS["updn"], 1),
        (Late, 15),
        (dialog.MODELS["vda-plus"], 11),
        (dialog.MODELS["rva"], 1),
    ],
)
def test_the_end_of_any_ramp_is_found_without_a_trace(world, kind, settled):
    model = build(kind, world)
    batches = world.dialog_batches if kind in dialog.MODELS.values() else world.question_batches
    batch, before = next(iter(batches)), torch.get_rng_state()
    assert first_settled_epoch(model, batch, Schedule(20, 0.01).pace(5)) == settled
    assert torch.equal(torch.get_rng_state(), before)


def test_small_data_gets_its_steps_and_an_older_file_its_epochs(vda, scenes, tmp_path):
    for preset in ("demo", "small"):
        assert vda("init", tmp_path / preset, "--preset", preset, "--data", scenes)[0] == 0
        pretrain = load_settings(tmp_path / preset / "params.yaml").pretrain
        assert Schedule.of(pretrain.model_dump()).pace(per_epoch=3).course >= 500
    edit_params(tmp_path / "small", {"pretrain.epochs": 3})
    lines = (path := tmp_path / "small/params.yaml").read_text().splitlines(keepends=True)
    path.write_text("".join(x for x in lines if not x.startswith(("  patience", "  min_steps"))))
    schedule = Schedule.of(load_settings(path).pretrain.model_dump())
    assert (schedule.patience, schedule.pace(10).ceiling, schedule.pace(10).course) == (
        None,
        30,
        30,
    )
