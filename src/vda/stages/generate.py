"""`vda generate`: the scenes."""

from vda.scenes.generate import generate
from vda.stages.runner import Work


def run(work: Work) -> None:
    generate(work.out, **work.settings.scenes.model_dump())
