"""The paper's pipeline. `snakemake --cores 8` builds every report that params.yaml asks for."""

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        [export for job in PLAN.jobs for export in job.exports],
        [job.folder / RECEIPT for job in PLAN.jobs],


include: "workflow/rules/data.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/reports.smk"
include: "workflow/rules/writing.smk"
include: "workflow/rules/submissions.smk"
