"""The folders of a project, relative to its root."""

from pathlib import Path

RECEIPT = "receipt.json"  # in each job's folder
OWN = Path("models")  # the user's own models
IMPORTED = Path("data/imported")
RESUME = Path("data/resume")
SCRATCH = Path("data/tmp")
RECIPES = SCRATCH / "recipes"
# Has a file for each job, at the path of the job's folder, with the hash of its outputs.
CONTENTS = Path("data/.contents")
PREPARED = SCRATCH / "prepared"

SCENES = Path("data/scenes")
DETECTORS = Path("data/detectors")
PICTURES = Path("data/pictures")
REGIONS = Path("data/regions")
CORPUS = Path("data/corpus")
SPLITS = Path("data/splits")
NOISE = Path("data/noise")
COMPANIONS = Path("data/companions")
PAIRS = Path("data/pairs")
TESTS = Path("data/tests")
MODELS = Path("data/models")
TRIALS = Path("data/trials")
SCORES = Path("data/scores")
REPORTS = Path("data/reports")
