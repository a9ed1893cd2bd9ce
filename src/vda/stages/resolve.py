"""`vda resolve`: note which file a model's name stands for.

Its receipt holds the hash of the user's models/NAME.py, if there is one. DVC cannot depend on a
file that may not exist, so training depends on this job, and an edit reruns that one model.
"""

from vda.stages.runner import Work


def run(work: Work) -> None:
    """The receipt is all of the output."""
