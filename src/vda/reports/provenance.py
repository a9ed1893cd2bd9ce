"""What a page of results was made from."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from dulwich import porcelain
from dulwich.errors import NotGitRepository
from dulwich.repo import Repo

from vda.datasets.layout import Layout
from vda.files import load_json


def facts(
    settings: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    reports: Path,
    made_with: Sequence[Mapping[str, str]],
) -> dict[str, str]:
    """`reports` has a folder for each table. `made_with` has the versions of each job."""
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
        "vda": ", ".join(sorted({found["vda"] for found in made_with})),
        "Libraries": ", ".join(
            sorted({f"{k} {v}" for found in made_with for k, v in found.items() if k != "vda"})
        ),
        "The project's commit": _commit(),
    }
    return {name: value for name, value in found.items() if value}


def from_earlier_code(kept: Mapping[str, str]) -> str:
    """A note on results from earlier releases. `kept` has the release that made each folder."""
    said = ""
    for release in sorted({*kept.values()}):
        folders = [Path(name) for name in kept if kept[name] == release]
        if models := {"/".join(path.parts[2:-1]) for path in folders if "models" in path.parts}:
            said += f" These models were trained by vda {release}, and kept when its code changed: "
            said += f"{', '.join(sorted(models))}."
        if any(path.name == "corpus" for path in folders):
            said += f" The data is as vda {release} read it."
    return said


def _commit() -> str:
    try:
        with Repo.discover() as repo:
            head, status = repo.head().decode(), porcelain.status(repo, untracked_files="no")
    except (NotGitRepository, KeyError):
        return "none yet"
    changed = {*status.unstaged, *(path for paths in status.staged.values() for path in paths)}
    return head + (", with changes that were not committed" if changed - {b"dvc.lock"} else "")
