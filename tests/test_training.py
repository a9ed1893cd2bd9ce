from copy import deepcopy

import pytest
import torch

from vda.errors import InputError, VdaError
from vda.models import dialog, vqa
from vda.reports.tables import Result, dialog_table, save_table
from vda.training.loop import train
from vda.training.model_folder import Card, load_model, save_model
from vda.training.schedule import Schedule

from helpers import build


def fit(model, batches, epochs=1, score=lambda: 0.0):
    points = []
    schedule = Schedule(epochs, learning_rate=0.01)
    epoch = train(model, batches, score, schedule, seed=0, log=lambda _, v: points.append(v))
    return epoch, points


@pytest.mark.parametrize(
    ("family", "name"),
    [(family, name) for family in (vqa, dialog) for name in family.MODELS if name != "prior"],
)
def test_every_model_lowers_its_loss_and_logs_each_term(world, family, name):
    model = build(family.MODELS[name], world, keep_zeros=True, club_weight=0.001, gamma=None)
    batches = world.question_batches if family is vqa else world.dialog_batches
    _, points = fit(model, batches, epochs=6 if family is vqa else 20)
    losses = [point["loss/answer"] for point in points if "loss/answer" in point]
    assert losses[-1] < 0.9 * losses[0]
    terms = model.objective(next(iter(batches)), 0).terms
    assert {f"loss/{term}" for term in terms} < points[0].keys()


def test_the_epoch_with_the_best_held_out_score_is_kept(world):
    model, states, scores = build(vqa.MODELS["vda"], world), [], iter([1.0, 3.0, 2.0])

    def score():
        states.append(deepcopy(model.state_dict()))
        return next(scores)

    assert fit(model, world.question_batches, 3, score)[0] == 2
    torch.testing.assert_close(model.state_dict(), states[1], atol=0, rtol=0)
    for key in ("classifier.weight", "core.club.mean.0.weight"):  # both optimizers went on
        assert not torch.equal(states[1][key], states[2][key])


def test_a_non_finite_loss_stops_training_and_names_its_term(world):
    model = build(vqa.MODELS["vda"], world)
    model.core.decoder.words.bias.data[0] = torch.nan
    with pytest.raises(VdaError, match='step 1: the loss term "reconstruction" is nan'):
        fit(model, world.question_batches)


def test_a_model_folder_rebuilds_the_model_for_its_own_regions_only(world, tmp_path):
    sizes = {"embedding": 4, "width": 8, "layers": 2, "dropout": 0.0, "region_width": 6}
    architecture = sizes | {"words": world.tokenizer.get_vocab_size()}
    model, batch = dialog.find("lf", tmp_path).build(architecture), next(iter(world.dialog_batches))
    save_model(tmp_path, model, Card("lf", architecture, "random", None, 1), world.tokenizer)
    loaded = load_model(tmp_path, dialog.find("lf", tmp_path), "random")
    assert torch.equal(loaded(batch).output, model.eval()(batch).output)
    with pytest.raises(InputError, match="trained on regions from random"):
        load_model(tmp_path, dialog.find("lf", tmp_path), "detr")


def test_a_row_is_the_mean_over_seeds_and_a_lacking_metric_is_empty(tmp_path):
    results = [Result("vda", None, seed, {"ndcg": None, "mrr": 10.0 + seed}) for seed in (0, 3)]
    save_table(
        dialog_table([*results, Result("lf", None, 0, {"mrr": 5})], "toy"), tmp_path / "t.csv"
    )
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "model,ndcg,mrr,r1,r5,r10,mean_rank,seeds,data,"
        "ndcg_sd,mrr_sd,r1_sd,r5_sd,r10_sd,mean_rank_sd,pretrained,reported",
        "vda,,11.50,,,,,2,toy,,2.12,,,,,no,val",
        "lf,,5.00,,,,,1,toy,,,,,,,no,val",
    ]
