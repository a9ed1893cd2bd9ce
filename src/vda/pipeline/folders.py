"""The places in a project, from its root."""

from pathlib import Path

RECEIPT = "receipt.json"  # in each job's folder
OWN = Path("models")  # the user's
IMPORTED = Path("data/imported")
RESUME = Path("data/resume")
SCRATCH = Path("data/tmp")
RECIPES = SCRATCH / "recipes"
CONTENTS = Path(
    "data/.contents"
)  # a file for each job, at its folder's path, with its outputs' hash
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
