"""The VQA model vda-plus, and its likeness between regions and answers."""

from dataclasses import replace

import pytest
import torch
import transformers
from torch.nn.functional import normalize
from torch.testing import assert_close

from vda.models import vqa
from vda.models.blueprint import Blueprint

from helpers import build

MINILM = "sentence-transformers/all-MiniLM-L6-v2"  # for its tokenizer alone


@pytest.fixture(scope="module")
def siglip(world, tmp_path_factory):
    """A random one, as wide as the world's regions."""
    folder, tokenizer = (
        tmp_path_factory.mktemp("siglip"),
        transformers.AutoTokenizer.from_pretrained(MINILM),
    )
    sizes = {"hidden_size": world.store.width, "intermediate_size": 8, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 1}
    text = sizes | {"vocab_size": len(tokenizer), "max_position_embeddings": 12}
    torch.manual_seed(0)
    config = transformers.SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 32})
    model = transformers.SiglipModel(config).eval()
    for part in model, tokenizer, transformers.SiglipImageProcessor():
        part.save_pretrained(folder)
    return str(folder), model, tokenizer


def test_the_likeness_follows_siglips_own_cosine(world, siglip):
    name, model, tokenizer = siglip
    ours, batch = (
        build(vqa.MODELS["vda-plus"], world, grid_weights=name),
        next(iter(world.question_batches)),
    )
    texts = [f"a photo of a {answer}." for answer in batch.answers]
    pieces = tokenizer(texts, padding="max_length", max_length=12, return_tensors="pt").input_ids
    regions = batch.regions.features[batch.regions.mask].float()
    with torch.no_grad():
        seen, said = (
            model.vision_model.head(regions[:, None]),
            model.text_model(pieces).pooler_output,
        )
    cosines = normalize(seen, dim=-1) @ normalize(said, dim=-1).T
    found = ours.likeness(batch.regions)[batch.regions.mask]
    for pair in torch.stack([found.T, cosines.T], dim=1):
        assert torch.corrcoef(pair)[0, 1] > 0.8
    assert float(found.mean()) == pytest.approx(0, abs=0.3)


def test_a_trained_model_needs_no_tower_and_the_likeness_moves_its_scores(world, siglip):
    model, batch = (
        build(vqa.MODELS["vda-plus"], world, grid_weights=siglip[0]),
        next(iter(world.question_batches)),
    )
    sizes = {"words": model.encoder.embedding.num_embeddings, "answers": len(batch.answers)}
    sizes |= {"region_width": world.store.width, "embedding": 8, "width": 16, "dropout": 0}
    again = Blueprint(type(model)).build(sizes | {"grid_weights": "no/such-tower"}).eval()
    again.load_state_dict(model.state_dict())
    assert_close(again(replace(batch, answers=None)).logits, model(batch).logits)
    again.likeness.templates.zero_()
    assert (again(batch).logits - model(batch).logits).abs().max() > 0.1


def test_a_tower_without_text_adds_nothing_and_says_so(world, siglip, tmp_path, capsys):
    transformers.SiglipVisionModel(siglip[1].config.vision_config).save_pretrained(tmp_path)
    transformers.SiglipImageProcessor().save_pretrained(tmp_path)
    model = build(vqa.MODELS["vda-plus"], world, grid_weights=str(tmp_path))
    assert not model.likeness.templates.any()
    assert "cannot compare regions with text" in "".join(capsys.readouterr())
