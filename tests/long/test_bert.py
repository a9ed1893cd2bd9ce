"""BERT-base, fine-tuned through both stages of the pipeline for a few steps."""

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel

from helpers import edit_params, rows, sh

pytestmark = pytest.mark.long

BERT = "google-bert/bert-base-uncased"
LAYER = "encoder.layer.0.output.dense.weight"


def test_both_stages_move_its_weights(tmp_path):
    sh(tmp_path, "vda", "init", ".", "--preset", "tiny")
    changes = {"model.text_encoder": BERT, "model.fine_tune": True, "sweep.transferred": ["vda"]}
    changes |= {"scenes.train_images": 24, "scenes.val_images": 4, "transfer.batch_size": 4}
    changes |= {"pretrain.epochs": 1, "pretrain.batch_size": 32, "transfer.epochs": 1}
    edit_params(tmp_path, changes)
    sh(tmp_path, "snakemake", "--cores", 2, "reports/table2.csv")
    row, _ = rows(tmp_path, "table2.csv")
    assert float(row["mrr"]) > 0

    before = AutoModel.from_pretrained(BERT).get_parameter(LAYER)
    for run in ("vqa/cp/vda-0.5", "dialog/vda"):
        weights = load_file(tmp_path / f"data/models/{run}/seed0/weights.safetensors")
        [after] = [value for name, value in weights.items() if name.endswith(LAYER)]
        assert 0 < torch.dist(before, after, torch.inf) < 1e-3  # a few steps of 1e-5
        before = after
