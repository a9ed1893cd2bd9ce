"""Pretrained text encoders, on all-MiniLM-L6-v2, and GloVe files."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import AutoModel, AutoTokenizer

from vda.data.prepared import SAMPLE_SENTENCES, cached_extras, live_extras
from vda.datasets.glove import read_word_vectors
from vda.errors import InputError
from vda.evaluation.ranking import MAIN, candidate_scores
from vda.models import dialog, vqa
from vda.models.dialog.paraphrases import paraphrase_loss
from vda.models.pretrained import Backbone, word_pieces
from vda.training.fit import carry_over
from vda.training.loop import train
from vda.training.model_folder import Card, load_model, save_model
from vda.training.schedule import Schedule

from helpers import MINILM, build

CPU = torch.device("cpu")
TEXTS = ["is it a zebra", "no", "", "a much longer sentence about an unheard-of giraffe", "no"]


def test_a_sentence_is_the_mean_of_the_transformers_own_states():
    transformer, tokenizer = (
        AutoModel.from_pretrained(MINILM),
        AutoTokenizer.from_pretrained(MINILM),
    )
    found = Backbone(MINILM).eval()(torch.from_numpy(word_pieces(MINILM, TEXTS)))
    for text, vector in zip(TEXTS, found, strict=True):
        states = transformer(**tokenizer(text, return_tensors="pt")).last_hidden_state[0]
        assert_close(vector, states.mean(dim=0) * bool(text), atol=1e-4, rtol=1e-4)


def cached(model, folder, corpus=()):
    return cached_extras(
        model, model.pretrained_fingerprint(), lambda: folder, lambda: corpus, folder
    )


def test_a_frozen_encoder_sees_each_distinct_sentence_once_for_all_models(
    world, tmp_path, monkeypatch
):
    seen = []
    monkeypatch.setattr(
        "vda.models.pretrained.word_pieces",
        lambda name, texts: seen.extend(texts) or word_pieces(name, texts),
    )
    first, second = (
        cached(build(kind, world, text_encoder=MINILM), tmp_path, TEXTS).sentences
        for kind in (vqa.MODELS["vda"], dialog.MODELS["vda-soft"])
    )
    assert np.array_equal(first([*TEXTS, "new"]), second(["new", *TEXTS[::-1]])[::-1])
    assert sorted(seen) == sorted([*{*TEXTS, "new"}, *SAMPLE_SENTENCES * 2])


def test_frozen_vectors_give_the_scores_of_the_live_encoder(world, tmp_path):
    live, frozen = (
        build(
            dialog.MODELS["vda-soft"], world, text_encoder=MINILM, fine_tune=tuned, keep_zeros=True
        )
        for tuned in (True, False)
    )
    torch.nn.init.normal_(live.w2.weight)
    assert not frozen.load_state_dict(live.state_dict(), strict=False).missing_keys
    by_pieces, by_vectors = (
        replace(world.dialog_batches, extras=live_extras(model)) for model in (live, frozen)
    )
    expected = candidate_scores(live, by_pieces)[MAIN]
    np.testing.assert_allclose(candidate_scores(frozen, by_vectors)[MAIN], expected, atol=0.01)
    assert sum(weights.numel() for weights in frozen.parameters()) < 1e6

    turns = world.dialogs.turns.copy()
    turns[:, 4:] = turns[::-1, 4:].copy()
    later = candidate_scores(live, replace(by_pieces, dialogs=replace(world.dialogs, turns=turns)))
    np.testing.assert_allclose(later[MAIN][:, :5], expected[:, :5], atol=1e-3)
    assert not np.allclose(later[MAIN][:, 5], expected[:, 5], atol=0.01)


def test_paraphrases_share_the_target_by_their_likeness_to_the_true_answer(world, tmp_path):
    extras = live_extras(build(dialog.MODELS["vda-soft"], world, text_encoder=MINILM))
    batch = next(iter(replace(world.dialog_batches, extras=extras)))
    vectors = batch.candidates.prepared.double()
    torch.manual_seed(0)
    output, candidates = torch.randn(*batch.target.shape, 4), torch.randn(len(vectors), 4)
    losses = []
    for b, r in batch.asked.nonzero():
        options, y = batch.options[b, r], batch.target[b, r]
        alike = (10 * torch.cosine_similarity(vectors[options], vectors[options[y]][None])).exp()
        alike[y] = 0
        log_p = (candidates[options] @ output[b, r]).log_softmax(dim=0)
        losses.append(-0.7 * log_p[y] - 0.3 * (alike * log_p).sum() / alike.sum())
    assert_close(
        paraphrase_loss(output, candidates, batch, 0.3), torch.stack(losses).mean().float()
    )

    plus, options = dialog.MODELS["vda-plus"], {"text_encoder": MINILM}
    hard, soft = (build(plus, world, **options, paraphrases=share) for share in (0, 0.3))
    assert hard.objective(batch, 0).total() != soft.objective(batch, 0).total()
    with pytest.raises(InputError, match="needs a text_encoder"):
        build(plus, world, paraphrases=0.3)


def test_fine_tuning_moves_the_backbone_at_its_own_rate_and_is_kept(world, tmp_path):
    options = {"text_encoder": MINILM, "fine_tune": True, "keep_zeros": True}
    model = build(vqa.MODELS["vda"], world, **options)
    batches = replace(world.question_batches, rows=np.arange(32), extras=live_extras(model))
    inner = model.core.backbone.transformer.encoder.layer[0].output.dense.weight
    before = inner.clone(), model.classifier.weight.clone()
    train(model, batches, lambda: 0.0, Schedule(1, 1e-2, 1e-5), seed=0, log=lambda *_: None)
    steps = [
        (a - b).abs().max().item()
        for a, b in zip(before, (inner, model.classifier.weight), strict=True)
    ]
    assert steps == pytest.approx([1e-5, 1e-2], rel=0.02)  # Adam's first step is the rate

    transferred = build(dialog.MODELS["vda-soft"], world, **options)
    carry_over(model, transferred)
    architecture = {"words": world.tokenizer.get_vocab_size(), "region_width": 6, "embedding": 8}
    architecture |= {"width": 16, "layers": 1, "keep_regions": 3, "dropout": 0.1, "club_weight": 1}
    card = Card("vda-soft", architecture | options | {"beta": 1}, "random")
    save_model(tmp_path, transferred, card, world.tokenizer)
    loaded = load_model(tmp_path, dialog.find("vda-soft", tmp_path), "random")
    kept = loaded.candidate_encoder.backbone.transformer.encoder.layer[0].output.dense.weight
    assert torch.equal(kept, inner)
    stored = load_file(tmp_path / "weights.safetensors")
    assert sum("embeddings.word_embeddings" in name for name in stored) == 1


def test_a_folder_with_no_encoder_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"set model\.text_encoder"):
        Backbone(str(tmp_path))


def test_word_vectors_as_they_are_published(tmp_path):
    (path := tmp_path / "glove.txt").write_text(
        "4 2\nRed 1 2\r\n\nred 3 4\n. . . 5 6\n.\t7\t8 \nx 9 9\n"
    )
    found = read_word_vectors(path, {"red", ".", "4", "blue"}, 2)
    assert {word: vector.tolist() for word, vector in found.items()} == {"red": [3, 4], ".": [7, 8]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x 1 2\nred 1 2 3\n", r"line 2: 3 numbers, and model\.embedding is 2"),
        ("red 1 two\n", "line 1: not a word and its numbers"),
        ("red 1 nan\n", "line 1: not a word and its numbers"),
        ("red 1 2\nx 1", "line 2: truncated"),
        ("red,1,2\n", "none of the training words"),
    ],
)
def test_bad_word_vectors_are_refused(tmp_path, content, message):
    (path := tmp_path / "glove.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(path, {"red"}, 2)
