"""A small real data set, VQA-RAD, under the defaults of `small`."""

import json

import pandas as pd
import pytest

from helpers import edit_params, rows, sh

pytestmark = pytest.mark.long

SEEDS = [0, 1, 2]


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


def test_vda_is_above_the_floor_with_each_seed(real_data, tmp_path):
    root, project = convert(real_data / "vqa-rad", tmp_path / "vqa-rad"), tmp_path / "p"
    sh(tmp_path, "vda", "init", project, "--data", root)
    changes = {"sweep.seeds": SEEDS, "sweep.gammas": [0.5], "sweep.vqa_models": []}
    edit_params(project, changes | {"stages.splits": ["v2"], "stages.vqa_figures": []})
    sh(project, "snakemake", "--cores", 2, "reports/table1.csv")
    _, floor = rows(project, "table1.csv")
    for seed in SEEDS:
        scores = project / f"data/scores/vqa/v2/vda-0.5/seed{seed}/scores.json"
        assert json.loads(scores.read_text())["overall"] > float(floor["v2_overall"])
