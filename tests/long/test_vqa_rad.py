"""A small real data set, VQA-RAD, under the defaults of `small`."""

import pandas as pd
import pytest

from helpers import edit_params, rows, sh

pytestmark = pytest.mark.long


def convert(source, root):
    """Two tables, of which the second is the official test set."""
    (root / "vqa").mkdir(parents=True)
    (root / "images").symlink_to(source / "VQA_RAD Image Folder")
    table = pd.read_json(source / "VQA_RAD Dataset Public.json", dtype=False)
    tested = table["phrase_type"].str.startswith("test")
    table = table.rename(columns={"image_name": "image"})[["image", "question", "answer"]]
    table[~tested].to_csv(root / "vqa/train.csv", index=False)
    table[tested].to_csv(root / "vqa/val.csv", index=False)
    return root


def test_vda_is_above_the_floor(real_data, tmp_path):
    root, project = convert(real_data / "vqa-rad", tmp_path / "vqa-rad"), tmp_path / "p"
    sh(tmp_path, "vda", "init", project, "--data", root)
    changes = {"sweep.gammas": [0.5], "sweep.vqa_models": []}
    edit_params(project, changes | {"stages.splits": ["v2"], "stages.vqa_figures": []})
    sh(project, "snakemake", "--cores", 2, "reports/table1.csv")
    model, floor = rows(project, "table1.csv")
    assert float(model["v2_overall"]) > float(floor["v2_overall"])
