"""Receipts: what a job was made from, and what it made. They hold no times and no host names.

Snakemake judges by file times, which a clone or a `dvc pull` resets. Receipts judge by content.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from vda.errors import InputError
from vda.files import load_json, save_json
from vda.stages.code import CODE, PACKAGE
from vda.stages.digests import Digests
from vda.stages.guard import remember_receipts, require_safe
from vda.stages.plan import RECEIPT, SCRATCH, Job, Plan

VERSION = 1


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.digests = Digests(SCRATCH / "digests.json")

    def recipe(self, job: Job) -> dict[str, Any]:
        """Everything that decides the job's result."""
        plan, digests = self.plan, self.digests
        inputs = {
            o.folder.as_posix(): digests.file(o.folder / RECEIPT) for o in plan.within(*job.needs)
        }
        if job.raw is not None:
            inputs["raw"] = digests.tree(Path(plan.settings.data.root), job.raw)
        inputs |= {path.as_posix(): digests.file(path) for path in job.own if path.is_file()}
        return {
            "command": f"vda {job.command}",
            "settings": {key: plan.settings.lookup(key) for key in job.params},
            "code": digests.tree(PACKAGE, CODE[job.stage]),
            "inputs": inputs,
        }

    def sign(self, job: Job, recipe: dict[str, Any]) -> None:
        receipt = {"version": VERSION, "recipe": recipe, "outputs": self._outputs(job)}
        save_json(job.folder / RECEIPT, receipt, indent=1)
        self.digests.save()

    def recorded(self, job: Job) -> dict[str, Any] | None:
        """The recipe that the job's outputs were made by; None unless they are whole."""
        with suppress(OSError, ValueError, LookupError, TypeError, InputError):
            receipt = load_json(job.folder / RECEIPT)
            if receipt["version"] == VERSION and receipt["outputs"] == self._outputs(job):
                return receipt["recipe"]
        return None

    def stale(self) -> set[Job]:
        """The jobs that have to run.

        Snakemake asks as it builds its graph, and then deletes outputs itself. So this is the last
        moment to refuse a plan that would cost a file of the user's.
        """
        require_safe(self.plan)
        remember_receipts(self.plan)
        stale: set[Job] = set()
        for job in self.plan.jobs:
            if stale.intersection(self.plan.upstream(job)) or not self._is_current(job):
                stale.add(job)
        self.digests.save()
        return stale

    def _is_current(self, job: Job) -> bool:
        recorded = self.recorded(job)
        return recorded is not None and recorded == self.recipe(job)

    def _outputs(self, job: Job) -> str:
        return self.digests.tree(Path(), [job.folder, *job.exports], ignore=RECEIPT)
