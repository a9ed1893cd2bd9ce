"""`vda report index`: the page, and the same results for LaTeX and for DVC."""

import json
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
from dulwich import porcelain
from dulwich.errors import NotGitRepository
from dulwich.repo import Repo

from vda.files import load_json, save_json, write_bytes
from vda.formats.records import read_text
from vda.progress import say
from vda.reports.departures import Departure, departures
from vda.reports.display import HEADERS, TITLES, display, latex
from vda.reports.doubts import doubts
from vda.reports.page import render
from vda.reports.tables import load_table
from vda.settings import PARAMS
from vda.stages.plan import CORPUS, REPORTS
from vda.stages.runner import Work

COUNTED = {
    "questions": "questions",
    "training dialogs": "train_dialogs",
    "validation dialogs": "val_dialogs",
}
PLOTS = {"gamma": "gamma,in_domain,test\n", "noise": "noise,model,amount,mrr\n"}


def run(work: Work) -> None:
    settings, jobs = work.settings, work.plan.within(REPORTS)
    exports = [path for job in jobs for path in job.exports]
    read = {path.stem: load_table(path) for path in exports if path.suffix == ".csv"}
    tables = {name: table for name, table in read.items() if name in TITLES}
    seeds, doubted = settings.sweep.seeds, doubts(tables)
    note = f"Data: {settings.data.name}. " + (
        f"Mean ± standard deviation over the seeds {', '.join(map(str, seeds))}."
        if len(seeds) > 1
        else f"Seed {seeds[0]} alone, so small differences show nothing."
    )
    page, tex, metrics, *plots = work.job.exports
    html = render(
        data=settings.data.name,
        note=note,
        tables=tables,
        doubts=doubted,
        claims=read.get("claims"),
        figures={path.stem: path for path in exports if path.suffix == ".png"},
        departures=_departures(work),
        facts=_facts(work, tables),
        params=read_text(PARAMS),
    )
    write_bytes(page, html.encode())
    write_bytes(tex, latex([display(*named) for named in tables.items()], note).encode())
    save_json(metrics, {name: _metrics(table) for name, table in tables.items()}, indent=1)
    for path in plots:
        drawn = REPORTS / path.stem in (job.folder for job in jobs)
        text = (REPORTS / path.stem / "plot.csv").read_text() if drawn else PLOTS[path.stem]
        write_bytes(path, text.encode())
    for doubt in doubted:
        say(doubt)


def _metrics(table: pd.DataFrame) -> dict[str, dict[str, float | None]]:
    return {
        "-".join(row[["model", "gamma"] if "gamma" in row else ["model"]].dropna()): {
            column: None if pd.isna(row[column]) else row[column]
            for column in HEADERS
            if column in row
        }
        for _, row in table.iterrows()
    }


def _departures(work: Work) -> list[Departure]:
    """It sees those settings alone for which the job reruns."""
    settings = work.settings
    models = {
        (run.task, run.model): settings.offered_to(run.model, run.task)
        for run in work.plan.runs("vqa") + work.plan.runs("dialog")
        if run == run.before_dense
    }
    files = {name: CORPUS / f"{stem}.json" for name, stem in COUNTED.items()}
    sizes = {name: len(load_json(p)["pictures"]) for name, p in files.items() if p.exists()}
    return departures({key: settings.lookup(key) for key in work.job.params}, models, sizes)


def _facts(work: Work, tables: dict[str, pd.DataFrame]) -> dict[str, str]:
    data, regions = work.settings.data, work.settings.regions
    machines = [REPORTS / name / "hardware.json" for name in tables]
    trained_on = sorted({name for path in machines if path.exists() for name in load_json(path)})
    has_cp = "table1" in tables and "cp" in work.settings.stages.splits
    facts = {
        "Data": f"{data.name}: {', '.join(Path(path).name for path in data.files.paths)}",
        "VQA-CP split": tables["table1"]["cp_split"][0] if has_cp else "",
        "Regions": {"none": "none: the models are blind", "imported": "imported"}.get(
            regions.extractor, f"{regions.extractor}, with the weights {regions.weights}"
        ),
        "Trained on": ", ".join(trained_on),
        "Command": "snakemake --cores 8, or dvc repro",
        "vda": _version(),
        "The project's commit": _commit(),
    }
    return {name: value for name, value in facts.items() if value}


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
