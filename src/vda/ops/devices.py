"""Choosing the device and the precision, and making results reproducible."""

import ctypes
import os
import platform
import warnings
from contextlib import AbstractContextManager
from itertools import chain

import torch

from vda.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def choose_device(name: str, setting: str = "The device") -> torch.device:
    """With "auto", CUDA if it is there, or else the CPU. mps is untested, so it must be named."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name not in ("cpu", "cuda", "mps") or not getattr(torch, name).is_available():
        raise InputError(f"{setting} is {name}, but there is no such device here. Set it to auto.")
    if name == "cuda":
        # cuDNN compiles its attention again for each new shape, and our shapes change at each step.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device(name)


def prepare(device: str, threads: int, seed: int = 0) -> torch.device:
    """Set everything that makes results reproducible on one machine. `device` may be "auto"."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # repeatable matrix products
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.set_deterministic_debug_mode("warn")
    # Only the strict mode would cure this, and it would stop some models of users. The docs say so.
    warnings.filterwarnings("ignore", ".* attention defaults to a non-deterministic algorithm")
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.manual_seed(seed)
    _keep_freed_memory()
    return choose_device(device, "params.yaml: runtime.device")


def hardware(device: torch.device) -> str:
    """The name of the hardware, for reports."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    known: dict[str, str] = getattr(torch.cpu, "get_capabilities", dict)()  # torch 2.10 lacks it
    return (known.get("cpu_name") or platform.machine()) + " (mps)" * (device.type == "mps")


def _keep_freed_memory() -> None:
    """Stop glibc from returning memory after each step, which causes page faults in the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**30)


def release_freed_memory() -> None:
    """Return free heap memory. Large steps leave gaps that add up to more than they use."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def dtype_for(precision: str, device: torch.device, or_float16: bool = False) -> torch.dtype:
    """With "auto", bfloat16 where the hardware has it. Emulated, it is slower than float32.

    `or_float16` is for a large model, whose weights in float32 would not fit an older GPU.
    """
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    fallback = torch.float16 if or_float16 and device.type != "cpu" else torch.float32
    return torch.bfloat16 if native else fallback


def device_of(model: torch.nn.Module) -> torch.device:
    return next(chain(model.parameters(), model.buffers())).device


def same_draws(model: torch.nn.Module) -> AbstractContextManager[object]:
    """Restore the random state on exit, so that the same random numbers are drawn again."""
    device = device_of(model)
    return torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type)
