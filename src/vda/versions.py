"""The versions of vda and of the libraries on which a result depends."""

import json
import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution, version

VERSION = "0.3.0"
LIBRARIES = (
    *("torch", "torchvision", "transformers", "tokenizers", "timm", "peft", "numpy", "scipy"),
    *("scikit-learn", "pillow", "sacrebleu"),
)


@cache
def versions() -> dict[str, str]:
    source = json.loads(distribution("vda").read_text("direct_url.json") or "{}")
    commit = source.get("vcs_info", {}).get("commit_id")
    found = {"vda": VERSION + (f" at {commit:.7}" if commit else "")}
    found["python"] = platform.python_version()
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
