"""The paper's pipeline. `snakemake --cores 8` builds every report that params.yaml asks for."""

from vda.pipeline import RULES


include: RULES


rule all:
    default_target: True
    input:
        TARGETS,
