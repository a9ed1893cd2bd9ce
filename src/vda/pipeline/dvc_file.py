"""Generating dvc.yaml from the table of stages. `python -m vda.pipeline.dvc_file` prints it."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from vda.errors import InputError
from vda.pipeline.folders import CONTENTS, RECIPES
from vda.pipeline.guard import UPGRADE
from vda.pipeline.plan import Plan
from vda.pipeline.stage import PLACEHOLDER, Job, Stage
from vda.pipeline.table import STAGES
from vda.settings.loading import read_yaml

DVC_FILE = Path("dvc.yaml")
HEAD = f"""\
# Written by vda from its table of stages. A job depends on its recipe and on its inputs' hashes.
stages:
  recipes:
    cmd: vda recipes
    always_changed: true
    params:
      - params.yaml:
    outs:
      - {RECIPES}
"""
TAIL = """
metrics:
  - reports/metrics.json

plots:
  - Accuracy against gamma:
      x: gamma
      y:
        reports/plots/gamma.csv: [in_domain, test]
      y_label: accuracy
  - MRR against noise:
      template: workflow/plots/noise.json
      x: amount
      y:
        reports/plots/noise.csv: mrr
"""


def dvc_text() -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    yaml.dump({"stages": {stage.name: _entry(stage) for stage in STAGES}}, text)
    return HEAD + text.getvalue().removeprefix("stages:\n") + TAIL


def dvc_name(job: Job) -> str:
    entries = "-".join(map(str, job.entries.values()))
    return f"{job.stage.name}@{entries}" if entries else job.stage.name


def lacks(path: Path, stages: set[Stage]) -> list[str]:
    """The names of the stages that the file lacks or defines differently. Additions are allowed."""
    try:
        found = read_yaml(path)["stages"]
        return sorted(s.name for s in stages if not _includes(found.get(s.name, {}), _entry(s)))
    except (OSError, YAMLError, LookupError, TypeError, AttributeError):
        return sorted(stage.name for stage in stages)


def require_current(plan: Plan) -> None:
    if names := lacks(DVC_FILE, {job.stage for job in plan.jobs}):
        raise InputError(
            f"{DVC_FILE}: the stage {names[0]} does not match this version of vda. {UPGRADE}"
        )


def _includes(found: dict[str, Any], entry: dict[str, Any]) -> bool:
    return all(
        all(path in found.get(key, []) for path in value)
        if key == "deps"
        else found.get(key) == value
        for key, value in entry.items()
    )


def _entry(stage: Stage) -> dict[str, Any]:
    """A stage's entry in dvc.yaml.

    A stage that reads many jobs depends on their parent folder, since DVC takes no list there.
    """

    def with_variables(*texts: Path | str) -> list[str]:
        return [PLACEHOLDER.sub(lambda found: _variable(found[1]), str(text)) for text in texts]

    raw = ["{data.root}"] if callable(stage.raw) else [f"{{data.root}}/{p}" for p in stage.raw]
    matrix = {name: _variable(key) for name, key in stage.over.items()}
    # DVC would delete a report before its job could see that somebody has edited it.
    reports = [{name: {"persist": True}} for name in with_variables(*stage.exports)]
    return ({"matrix": matrix} if matrix else {}) | {
        "cmd": with_variables(f"vda {stage.line}")[0],
        "deps": with_variables(
            stage.recipe, *raw, *(CONTENTS / path for path in stage.inputs.values())
        ),
        "outs": [*with_variables(stage.folder, CONTENTS / stage.folder), *reports],
    }


def _variable(name: str) -> str:
    return f"${{{name}}}" if "." in name else f"${{item.{name}}}"


if __name__ == "__main__":
    print(dvc_text(), end="")
