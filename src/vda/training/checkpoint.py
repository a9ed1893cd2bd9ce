"""The state of an unfinished training, from which it goes on as if it had never stopped."""

import io
import time
from pathlib import Path
from typing import Any

import torch

from vda.files import write_bytes
from vda.training import distributed


class Checkpoint:
    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self._last = time.monotonic()

    def is_due(self) -> bool:
        """Whether it is time to save, by the first process's clock so that all processes agree."""
        return distributed.gather(time.monotonic() - self._last >= self.seconds)[0]

    def save(self, state: dict[str, Any], device: torch.device) -> None:
        """Save `state`, of tensors and plain values, with every process's random generators."""
        gpu = [] if device.type == "cpu" else [torch.get_device_module(device).get_rng_state()]
        generators = distributed.gather((torch.get_rng_state(), gpu))
        if distributed.rank() == 0:
            torch.save(state | {"generators": generators}, content := io.BytesIO())
            write_bytes(self.path, content.getbuffer())
        self._last = time.monotonic()

    def load(self) -> dict[str, Any] | None:
        return torch.load(self.path, "cpu", weights_only=True) if self.path.exists() else None


def restore_generators(state: dict[str, Any], device: torch.device) -> None:
    cpu, gpu = state["generators"][distributed.rank()]
    torch.set_rng_state(cpu)
    if gpu and device.type != "cpu":
        torch.get_device_module(device).set_rng_state(*gpu)
