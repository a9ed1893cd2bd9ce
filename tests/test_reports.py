"""The page and what goes with it, from the tiny pipeline."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from vda.metrics.intervals import Sample
from vda.reports.display import displays
from vda.reports.for_papers import latex, markdown
from vda.reports.page import render
from vda.reports.standings import standings
from vda.reports.verdicts import verdict

from helpers import rows, sh

FIGURES = "answers attention gamma gates noise priors regions regularizer tsne".split()  # noqa: SIM905


def test_with_one_seed_every_claim_is_undecided(by_snakemake):
    claims = {row["claim"]: row for row in rows(by_snakemake, "claims.csv")}
    assert {c: row["verdict"] for c, row in claims.items()} == dict.fromkeys("abcdef", "undecided")
    soft, vda, _ = rows(by_snakemake, "table2.csv")
    soft, vda = float(soft["mrr"]), float(vda["mrr_expected"])
    assert abs(float(claims["c"]["effect"]) - (vda - soft)) < 0.02
    level = re.match(r"with (\d+)%", claims["d"]["note"])[1]
    soft, vda = (
        np.mean(saved[f"clean{gates}"] - saved[f"level{level}{gates}"])
        for model, gates in (("vda-soft", ""), ("vda", "/expected"))
        for saved in [np.load(by_snakemake / f"data/scores/dialog/{model}/seed0/examples.npz")]
    )
    assert abs(float(claims["d"]["effect"]) - (soft - vda)) < 0.01


def test_the_page_stands_alone_in_a_browser(by_snakemake, browser_page):
    for kind in "png", "pdf":
        assert sorted(p.stem for p in by_snakemake.glob(f"reports/figures/*.{kind}")) == FIGURES
    asked = []
    browser_page.on("request", lambda request: asked.append(request.url))
    browser_page.goto(address := (by_snakemake / "reports/index.html").as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [address]
    widths = browser_page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth)")
    assert len(widths) == len(FIGURES) - 1  # with one γ, no answer can change
    assert min(widths) > 500
    browser_page.set_viewport_size({"width": 360, "height": 700})
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 360
    assert browser_page.eval_on_selector_all("img", "all => all.every(img => img.width < 360)")
    assert "The paper” is Variational Disentangled" in browser_page.inner_text("body")
    assert "UpDn: bottom-up and top-down" in browser_page.inner_text(".models")
    with closing(sqlite3.connect(by_snakemake / "mlflow.db")) as store:
        query = "SELECT experiment_id, run_uuid FROM runs WHERE name = 'vda-soft/seed0'"
        [(experiment, run)] = store.execute(query)
    link = browser_page.locator(".scores a", has_text="vda-soft").first.get_attribute("href")
    assert re.fullmatch(rf"http://127.0.0.1:5000/#/experiments/{experiment}/runs\?.*{run}.*", link)
    quoted, whole = (browser_page.inner_text(part) for part in ("#quoted", "body"))
    assert whole.count("65.74") >= quoted.count("65.74") == 1
    assert rows(by_snakemake, "table2.csv")[1]["mrr"] in whole.replace(quoted, "")


def test_dvc_shows_the_metrics_and_the_plots(by_dvc, tmp_path):
    shown = json.loads(sh(by_dvc, "dvc", "metrics", "show", "--json"))
    metrics = shown[""]["data"]["reports/metrics.json"]["data"]
    assert metrics["table2"]["vda"]["mrr"] == float(rows(by_dvc, "table2.csv")[1]["mrr"])
    assert metrics["table1"].keys() == {"updn", "vda-0.5", "rarest-answer", "prior"}
    plots = json.loads(sh(by_dvc, "dvc", "plots", "show", "--json", "--out", tmp_path))
    assert "errors" not in plots
    assert [bool(plot["content"]["data"]["values"]) for [plot] in plots["data"].values()] == [
        True
    ] * 2


def test_every_score_has_its_interval_and_its_count(by_snakemake):
    for table, scores in (
        ("table1.csv", ["v2_overall", "v2_yes_no", "cp_balanced", "v2_shuffled_regions"]),
        ("table2.csv", ["ndcg", "mrr", "r1", "mean_rank", "mrr_shuffled_regions"]),
    ):
        for row in rows(by_snakemake, table):
            for name in (name for name in scores if row[name]):
                low, high = (float(row[f"{name}_{end}"]) for end in ("low", "high"))
                assert low <= float(row[name]) <= high and int(row[f"{name}_count"]) > 0
    assert (row["mrr_count"], row["ndcg_count"]) == ("300", "30")
    for name, column in ("table1", "v2_overall"), ("table1", "cp_balanced"), ("table2", "mrr"):
        saved = json.loads((by_snakemake / "data/reports" / name / "standings.json").read_text())
        [score] = [one["score"][0] for one in saved if one["column"] == column]
        models = [r for r in rows(by_snakemake, f"{name}.csv") if r["model"].startswith(("u", "v"))]
        assert score == pytest.approx(max(float(r[column]) for r in models), abs=0.006)


def test_the_first_sentences_say_whether_a_lead_is_more_than_noise():
    random, n = np.random.default_rng(0), np.arange(200)
    base, noise = random.normal(40, 10, 200), random.normal(0, 10, 200)
    scores = {"best": base, "next": base + noise - noise.mean() - 1, "last": base - 5}
    scores |= {"prior": base + 3, "lf-blind": base - 9}
    [found] = standings({m: [{"mrr": Sample(v, n)}] for m, v in scores.items()}, ["mrr", "written"])
    best, leads = verdict("table2", found)
    low, high = ttest_rel(base, scores["next"]).confidence_interval()
    assert "(MRR), the best model is best: " in best and "on 200" in best
    assert leads == [
        (f"It leads the next model, next, by 1.0 (−{-low:.1f} to {high:.1f})", "within the noise"),
        (
            "It trails the strongest baseline without images, prior, by 3.0 (3.0 to 3.0)",
            "more than noise",
        ),
    ]


def test_the_tables_for_a_paper_have_real_names_and_compile(by_snakemake, tmp_path):
    odd = "[a_b]/模型é@http://h:1/v1#&%$~^\\{}|<*"
    table = pd.DataFrame({"model": ["vlm"], "mrr": [50.0], "mrr_low": [48.0], "mrr_high": [52.0]})
    parts = displays("table2", table), "a_b & c", {"dialog/vlm": odd}
    assert "\\|\\<\\* | 50.00 (48.0 to 52.0) |" in markdown(*parts)
    text = (by_snakemake / "reports/tables.tex").read_text()
    assert "\\label{tab:table1-cp}" in text and "VDA, $\\gamma$ = 0.5 & " in text
    assert "| UpDn | " in (by_snakemake / "reports/tables.md").read_text()
    if not shutil.which("pdflatex"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("pdflatex is not installed")
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{start}\n{text}\n{latex(*parts)}\n\\end{{document}}")
    assert "Overfull" not in sh(
        tmp_path, "pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a"
    )


def test_text_on_the_page_stays_text():
    bad, table = "<script>alert(1)</script>", pd.DataFrame({"model": ["a"], "mrr": [1.0]})
    options = {
        "warnings": [bad],
        "claims": None,
        "figures": {},
        "facts": {"Data": bad},
        "params": f"# {bad}",
    }
    page = render(data=bad, note=bad, tables={"table2": table.assign(model=bad)}, **options)
    assert "<script" not in page
    assert "&lt;script&gt;" in page
