"""Running a model batch by batch. A slow model's results are saved, so that it can resume."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch

from vda.data.batches import Batches
from vda.files import atomic
from vda.nn.model import Model
from vda.progress import say, track
from vda.training.precision import predicting

T = TypeVar("T")


def each_batch(
    model: Model[Any],
    batches: Batches[Any],
    work: Callable[[Any], T],
    label: str,
    kept: Path | None,
) -> list[T]:
    """Apply `work` to each batch. `kept` is the folder for this pass's saved results.

    A result may hold tensors, text, lists and dicts.
    """
    kept, found = kept if model.is_slow else None, list[T]()
    with predicting(model) as device:
        while kept and (kept / f"{len(found)}.pt").exists():
            found.append(torch.load(kept / f"{len(found)}.pt", device, weights_only=True))
        if found:
            say(f"{label}: resuming after {len(found):,} of {len(batches):,} batches")
        for batch in track(batches.on(device, len(found)), label, len(batches) - len(found)):
            found.append(work(batch))
            if kept:
                with atomic(kept / f"{len(found) - 1}.pt") as partial:
                    torch.save(found[-1], partial)
    return found
