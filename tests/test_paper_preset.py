"""What the paper preset asks of a cluster, and how a run says where it departs from the paper."""

import html
import re
from pathlib import Path

import pytest

from vda.pipeline.table import planned
from vda.settings.loading import load_settings

from helpers import edit_params, run_in_process, sh

GB = 2**30


@pytest.fixture
def project(scenes, vda, tmp_path, monkeypatch):
    assert vda("init", tmp_path / "p", "--preset", "paper", "--data", scenes)[0] == 0
    monkeypatch.chdir(tmp_path / "p")
    return tmp_path / "p"


def requests(output):
    """The GB that the jobs of each rule ask for."""
    jobs = re.findall(r"rule (\w+):\n.*?mem_mb=(\d+)", output, re.DOTALL)
    return {rule: int(megabytes) / 1024 for rule, megabytes in jobs}


def test_a_job_asks_for_room_for_the_regions_once(project):
    (store := project / "data/imported/train/regions.h5").parent.mkdir()
    with store.open("wb") as file:
        file.truncate(18 * GB)  # which takes no room on the disk
    changes = {"regions.extractor": "imported", "regions.stores": ["train"]}
    edit_params(project, changes | {"transfer.processes": 2})
    asked = requests(sh(project, "snakemake", "--cores", 8, "--dry-run"))
    assert (asked["pretrain"], asked["transfer"], asked["vqa_table"]) == (16 + 18, 32 + 18, 12)


def test_regions_that_the_same_run_extracts_count_too(project):
    """The project's own rules, around two that stand in for extraction and training."""
    (project / "Trial.smk").write_text(
        "from vda.pipeline import RULES\nfrom vda.pipeline.table import TRANSFER\ninclude: RULES\n"
        "onstart:\n    pass\n"
        'rule train:\n    input: "made/receipt.json"\n'
        "    resources:\n        **resources_of(TRANSFER),\n"
        '    shell: "echo asked for {resources.mem_mb}"\n'
        'rule regions:\n    output: "made/receipt.json"\n'
        '    shell: "mkdir data/regions/0; '
        'truncate --size 3G data/regions/0/regions.h5; touch {output}"'
    )
    output = sh(project, "snakemake", "--cores", 1, "--snakefile", "Trial.smk")
    assert f"asked for {(16 + 3) * 1024}" in output


def subjects(changes):
    """Those of the project's departures, on data of the official sizes."""
    from vda.reports.departures import BUILT_IN, SIZES, departures

    edit_params(Path(), changes)
    settings = load_settings()
    models = {
        (r.task, r.model): settings.offered_to(r.model, r.task) for r in planned(settings).runs()
    }
    found = departures(settings.model_dump(by_alias=True), models, SIZES)
    return [row.subject for row in found[: -len(BUILT_IN)]]


def test_the_preset_departs_in_its_detector_and_its_sampled_candidates_alone(project):
    official = {f"data.files.cp_{side}_questions": f"{side}.json" for side in ("train", "test")}
    official["data.files.word_vectors"] = "glove.6B/glove.6B.300d.txt"
    detector, sampled = subjects(official)
    assert (detector, sampled.partition(",")[0]) == ("Detector", "Wrong candidates in training")
    assert subjects({"transfer.negatives": None}) == ["Detector"]


@pytest.mark.parametrize(
    ("key", "value", "subject"),
    [
        ("model.overrides.vda-soft", {}, "learning_rate of vda-soft (dialog)"),
        ("model.overrides.updn", {}, "width of updn (VQA)"),
        ("model.overrides.mca-i-h", {"blocks": 1}, "blocks of mca-i-h (dialog)"),
        ("transfer.kl_weight", None, "kl_weight of vda (dialog)"),
        ("pretrain.max_steps", 2, "pretrain.max_steps"),
        ("regions.least", 10, "Regions of an image"),
        ("noise.max_words", 3, "noise.max_words"),
        ("sweep.gammas", [0.5], "sweep.gammas"),
    ],
)
def test_a_changed_setting_is_one_more_departure(project, key, value, subject):
    before = set(subjects({}))
    assert set(subjects({key: value})) - before == {subject}


def test_the_page_lists_the_departures_of_its_run(vda, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vda("init", ".", "--preset", "tiny")
    off = ("detector", "shards", "splits", "vqa_tables", "vqa_figures", "dialog_figures", "claims")
    changes = {f"stages.{stage}": [] for stage in off} | {"regions.extractor": "none"}
    changes |= {"sweep.vqa_models": [], "sweep.transferred": [], "sweep.from_scratch": ["vda"]}
    edit_params(tmp_path, changes | {"transfer.max_steps": 1, "noise.max_words": 3})
    run_in_process(vda)
    page = (tmp_path / "reports/index.html").read_text()
    rows = re.findall(r"<tr><td>(.*)</td><td>(.*)</td><td>(.*)</td></tr>", html.unescape(page))
    assert {
        ("Training dialogs", "120", "123,287"),
        ("Word vectors", "Random", "GloVe's, in the baselines"),
        ("Pretraining of vda", "None", "On VQA"),
        ("width of vda (dialog)", "32", "512"),
        ("noise.max_words", "3", "2"),
    } <= set(rows)
    assert "Choosing γ" not in page
