"""The page and what goes with it, from the tiny pipeline."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

from vda.reports.display import display, latex
from vda.reports.page import render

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
    assert sorted(path.stem for path in by_snakemake.glob("reports/figures/*")) == FIGURES
    asked = []
    browser_page.on("request", lambda request: asked.append(request.url))
    browser_page.goto(address := (by_snakemake / "reports/index.html").as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [address]
    widths = browser_page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth)")
    assert len(widths) == len(FIGURES)
    assert min(widths) > 500
    browser_page.set_viewport_size({"width": 360, "height": 700})
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 360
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


def test_a_table_shows_its_spread_in_latex():
    table = pd.DataFrame({"model": ["my_own"], "ndcg": [None], "mrr": [50.0], "mrr_sd": [1.25]})
    text = latex([display("table2", table)], "Data: a_b.")
    assert "model & MRR \\\\\n\\midrule\nmy\\_own & 50.00 $\\pm$ 1.25 \\\\" in text
    assert not re.search(r"(?<!\\)_", text)


def test_text_on_the_page_stays_text():
    bad, table = "<script>alert(1)</script>", pd.DataFrame({"model": ["a"], "mrr": [1.0]})
    options = {
        "doubts": [bad],
        "claims": None,
        "figures": {},
        "facts": {"Data": bad},
        "params": f"# {bad}",
    }
    page = render(data=bad, note=bad, tables={"table2": table.assign(model=bad)}, **options)
    assert "<script" not in page
    assert "&lt;script&gt;" in page
