"""vda-plus beside the paper's models, over five seeds."""

import pandas as pd
import pytest

from helpers import edit_params, sh

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    project = tmp_path_factory.mktemp("seeds")
    sh(project, "vda", "init", ".", "--preset", "demo")
    changes = {"sweep.vqa_models": ["vda-plus"], "sweep.transferred": ["vda-soft", "vda-plus"]}
    edit_params(project, changes | {"sweep.seeds": [0, 1, 2, 3, 4], "sweep.from_scratch": []})
    sh(project, "snakemake", "--cores", 8, *(f"reports/table{n}.csv" for n in (1, 2, 3)))
    return project / "reports"


def test_it_gains_under_changing_priors_at_little_cost_in_domain(reports):
    table = pd.read_csv(reports / "table1.csv", index_col="model")
    plus, chosen = table.loc["vda-plus"], table.loc["vda"].sort_values("cp_shifted").iloc[-1]
    assert plus["cp_overall"] >= chosen["cp_overall"] + 10
    assert plus["cp_held_out"] >= chosen["cp_held_out"] - 3
    assert plus["v2_overall"] >= chosen["v2_overall"] - 3


def test_it_ranks_as_well_as_soft_attention_and_better_under_noise(reports):
    clean, noisy = (pd.read_csv(reports / f"table{n}.csv", index_col="model") for n in (2, 3))
    assert clean["mrr"]["vda-plus"] >= clean["mrr"]["vda-soft"]
    for column in ("mrr", "mrr_foreign_turns"):
        assert noisy[column]["vda-plus"] > noisy[column]["vda-soft"]


def test_its_gates_open_on_the_needed_turn_alone(reports):
    row = pd.read_csv(reports / "table2.csv", index_col="model").loc["vda-plus"]
    assert max(row["gate_context_free"], row["gate_context_free_round1"]) < 10
    assert row["gate_needed"] > 50
