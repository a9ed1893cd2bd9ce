"""The files of the runs that the docs report, checked as a reader would check them."""

import pandas as pd
import pytest
from scipy import stats

from vda.metrics.findings import holm
from vda.metrics.intervals import Estimate

from helpers import CHECKOUT

RUNS = pytest.mark.parametrize("run", ["scenes", "daquar", "text"])


def table(run, name):
    return pd.read_csv(CHECKOUT / "docs/runs" / run / f"{name}.csv")


@RUNS
def test_each_interval_and_p_value_follows_from_the_seeds_and_the_stated_parts(run):
    seeds, p = table(run, "claims-seeds").groupby(["claim", "comparison"]), {}
    for row in table(run, "claims-comparisons").itertuples():
        own = seeds.get_group((row.claim, row.comparison))
        gains = own["score"] - own["score_against"]
        assert (gains.mean(), stats.sem(gains)) == pytest.approx(
            (row.effect, row.error_of_seeds), abs=2e-4
        )
        found = Estimate(*(getattr(row, part) for part in Estimate._fields))
        assert found.interval[1:] == pytest.approx((row.low, row.high), abs=0.005)
        p |= {row.claim: found.p} if row.role == "claim" else {}
    stated = table(run, "claims").set_index("claim")["p_holm"].dropna().to_dict()
    assert holm(p, 6) == pytest.approx(stated, rel=0.1)


@RUNS
def test_the_docs_give_the_findings_of_those_files(run):
    text = (CHECKOUT / "docs/explanation/claims.md").read_text().lower().replace("*", "")
    for row in table(run, "claims").dropna(subset="effect").itertuples():
        assert f"{row.finding}: {row.effect:+.2f} ({row.low:+.2f} to {row.high:+.2f})" in text


def test_the_readme_gives_the_figures_of_those_files():
    text = (CHECKOUT / "README.md").read_text()
    small, large = -table("robustness", "coco").query("history == 'false'")["change"]
    assert f"loses {small:.1f} points and SmolVLM-500M loses {large:.1f}" in text
    gains = table("robustness", "cures").query("history == 'false'").set_index("cure")
    assert f"wins back {gains['minus_no_cure']['cautious gate']:.1f} of" in text
    assert f"scores {table('chartqa', 'tiles')['score'][0]:.1f}% (95%" in text
