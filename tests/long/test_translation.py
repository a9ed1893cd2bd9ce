"""Multi30K, from German to English."""

import pytest

from helpers import edit_params, rows, sh

pytestmark = pytest.mark.long


def test_attention_reaches_25_bleu(real_data, tmp_path):
    sh(tmp_path, "vda", "init", ".", "--preset", "small", "--data", real_data / "multi30k")
    edit_params(tmp_path, {"writing.epochs": 6, "writing.min_steps": None})
    sh(tmp_path, "snakemake", "--cores", 2, "reports/translation.csv")
    bleu = {row["model"]: float(row["bleu"]) for row in rows(tmp_path, "translation.csv")}
    assert list(bleu) == ["no-attention", "additive"]
    assert bleu["additive"] >= 25
