"""What a page of results was made from."""

import json
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import pandas as pd
from dulwich import porcelain
from dulwich.errors import NotGitRepository
from dulwich.repo import Repo

from vda.datasets.layout import Layout
from vda.files import load_json


def facts(
    settings: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], reports: Path
) -> dict[str, str]:
    """`reports` has a folder for each table."""
    data, regions = settings["data"], settings["regions"]
    machines = [reports / name / "hardware.json" for name in tables]
    trained_on = sorted({name for path in machines if path.exists() for name in load_json(path)})
    has_cp = "table1" in tables and "cp" in settings["stages"]["splits"]
    paths = [*Layout(**data["files"]).paths, *filter(None, settings["companions"].values())]
    files = ", ".join(Path(path).name for path in paths)
    found = {
        "Data": f"{data['name']}: {files}",
        "VQA-CP split": tables["table1"]["cp_split"][0] if has_cp else "",
        "Regions": {"none": "none: the models are blind", "imported": "imported"}.get(
            regions["extractor"], f"{regions['extractor']}, with the weights {regions['weights']}"
        ),
        "Trained on": ", ".join(trained_on),
        "Command": "snakemake --cores 8, or dvc repro",
        "vda": _version(),
        "The project's commit": _commit(),
    }
    return {name: value for name, value in found.items() if value}


def _version() -> str:
    installed = distribution("vda")
    source = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = source.get("vcs_info", {}).get("commit_id")
    return installed.version + (f", commit {commit}" if commit else "")


def _commit() -> str:
    try:
        with Repo.discover() as repo:
            head, status = repo.head().decode(), porcelain.status(repo, untracked_files="no")
    except (NotGitRepository, KeyError):
        return "none yet"
    changed = {*status.unstaged, *(path for paths in status.staged.values() for path in paths)}
    return head + (", with changes that were not committed" if changed - {b"dvc.lock"} else "")
