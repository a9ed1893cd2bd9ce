"""The dialog model `vda` with one part taken away. Each name stands for settings of its own."""

from typing import Any

ABLATIONS: dict[str, dict[str, Any]] = {
    "vda-scratch": {},  # no pretraining: it belongs in sweep.from_scratch
    "vda-no-dis": {"beta": 0.0},
    "vda-no-kl": {"kl_weight": 0.0},
    "vda-one-draw": {"draws": 1},
    "vda-no-history": {"history": False},
}
