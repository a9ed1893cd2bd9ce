"""Multi30K, from German to English."""

import pytest

from helpers import edit_params, rows, sh

pytestmark = pytest.mark.long


def test_two_epochs_learn_to_translate(real_data, tmp_path):
    sh(tmp_path, "vda", "init", ".", "--preset", "small", "--data", real_data / "multi30k")
    edit_params(tmp_path, {"writing.epochs": 2, "sweep.writers": ["additive"]})
    sh(tmp_path, "snakemake", "--cores", 1, "reports/translation.csv")
    [row] = rows(tmp_path, "translation.csv")
    assert float(row["bleu"]) >= 15
