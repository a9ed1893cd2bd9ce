"""A sweep over γ and seeds, followed in a browser to the page and on to MLflow."""

import subprocess
import time
from contextlib import suppress
from urllib.request import urlopen

import psutil
import pytest
from playwright.sync_api import expect

from helpers import ENVIRONMENT, edit_params, free_port, rows, sh

pytestmark = pytest.mark.long


def test_each_gamma_has_its_row_which_leads_to_its_seeds_in_mlflow(tmp_path, browser_page):
    sh(tmp_path, "vda", "init", ".", "--preset", "tiny")
    changes = {"sweep.gammas": [0.2, 2], "sweep.seeds": [0, 1], "sweep.transferred": ["vda"]}
    changes["transfer.from"] = "cp/vda-0.2"
    edit_params(tmp_path, changes)
    sh(tmp_path, "snakemake", "--cores", 8)
    (page := browser_page).goto((tmp_path / "reports/index.html").as_uri())
    expect(page.locator(".verdict").first).to_contain_text("the next model")
    for row in (row for row in rows(tmp_path, "table1.csv") if row["gamma"]):
        shown = page.locator(".scores").first.locator("tr", has_text=f"vda-{row['gamma']}")
        assert row["seeds"] == "2" and row["v2_overall"] in shown.inner_text()
    assert "| VDA, γ = 2 |" in (tmp_path / "reports/tables.md").read_text()
    link = page.locator(".scores a", has_text="vda-0.2").first.get_attribute("href")

    port = free_port()
    command = "mlflow", "ui", "--port", str(port), "--workers", "1"
    environment = ENVIRONMENT | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            page.goto(link.replace(":5000/", f":{port}/"))
            for name in "v2/vda-0.2/seed0", "v2/vda-0.2/seed1", "cp/vda-0.2/seed1":
                expect(page.get_by_text(name).first).to_be_visible()
            expect(page.get_by_text("vda-2/seed")).to_have_count(0)
        finally:
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
