"""Receipts: what a job was made from, and what it made. They hold no times and no host names.

Snakemake judges by file times, which a clone or a `dvc pull` resets. Receipts judge by content.
"""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from vda.errors import InputError
from vda.files import load_json, save_json
from vda.formats.hub import model_files
from vda.stages.code import CODE, PACKAGE
from vda.stages.digests import Digests, digest_of
from vda.stages.guard import remember_receipts, require_safe
from vda.stages.plan import DIGESTS, RECEIPT, SCRATCH, Job, Plan
from vda.stages.weights import weight_files

VERSION = 1


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.digests = Digests(SCRATCH / "digests.json")
        self._model_files = cache(model_files)  # which may ask the hub

    def recipe(self, job: Job) -> dict[str, Any]:
        """Everything that decides the job's result."""
        plan, digests = self.plan, self.digests
        inputs = {
            o.folder.as_posix(): digests.file(o.folder / RECEIPT) for o in plan.within(*job.needs)
        }
        if job.raw is not None:
            inputs["raw"] = digests.tree(Path(plan.settings.data.root), job.raw)
        inputs |= {path.as_posix(): digests.file(path) for path in job.own if path.is_file()}
        if job.weights and (weights := self._weights(job)):
            inputs["weights"] = weights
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

    def write_digests(self, *, as_used: bool = False) -> None:
        """Write each pretrained model's hash where DVC sees it: today's, or that in a receipt."""
        found: dict[str, str | None] = {"regions": None}
        for job in self.plan.jobs:
            if job.weights and not found.get(job.weights):
                found[job.weights] = _weights_used(job) if as_used else self._weights(job)
        for user, digest in found.items():
            save_json(DIGESTS / user, digest)
        self.digests.save()

    def _weights(self, job: Job) -> str | None:
        """Weights that are out of reach have not changed, so results stand on a machine without."""
        files = weight_files(self.plan.settings, job.weights, self._model_files)
        if files is None:
            return _weights_used(job)
        return digest_of([self.digests.file(path) for path in files]) if files else None

    def _is_current(self, job: Job) -> bool:
        recorded = self.recorded(job)
        return recorded is not None and recorded == self.recipe(job)

    def _outputs(self, job: Job) -> str:
        return self.digests.tree(Path(), [job.folder, *job.exports], ignore=RECEIPT)


def _weights_used(job: Job) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return load_json(job.folder / RECEIPT)["recipe"]["inputs"]["weights"]
    return None
