"""The choice of a device, and what differs on mps. A stand-in takes the place of Apple's GPU."""

from types import SimpleNamespace

import pytest
import torch

import vda
from vda.extractors.extraction import extract_shard
from vda.ops.autocast import without_autocast
from vda.ops.devices import dtype_for, prepare, same_draws
from vda.ops.host_copies import send
from vda.ops.recurrence import _lstm
from vda.settings.conflicts import conflicts
from vda.settings.loading import load_settings
from vda.settings.schema import Runtime
from vda.training.checkpoint import Checkpoint, restore_generators

from helpers import CHECKOUT

MPS = torch.device("mps")


@pytest.fixture
def mac(monkeypatch):
    """Returns the random states that the device was given."""
    given = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.mps, "get_rng_state", lambda *_: torch.tensor(7))
    monkeypatch.setattr(torch.mps, "set_rng_state", lambda state, *_: given.append(int(state)))
    return given


def test_mps_is_used_only_where_it_is_named(mac, tmp_path):
    runtime = Runtime(device="mps", threads=1, precision="auto")
    assert [prepare(name, 1).type for name in (runtime.device, "auto")] == ["mps", "cpu"]
    with pytest.raises(vda.InputError, match="is not a model folder"):
        vda.load(tmp_path, device="mps")


@pytest.mark.parametrize("name", ["cuda", "mps", "tpu"])
def test_a_missing_device_is_refused(name, monkeypatch, tmp_path):
    for backend in torch.cuda, torch.mps:
        monkeypatch.setattr(backend, "is_available", lambda: False)
    with pytest.raises(vda.InputError, match=rf"params.yaml: runtime.device is {name}, but"):
        prepare(name, 1)
    with pytest.raises(vda.InputError, match=f"device is {name}, but"):
        vda.load(tmp_path, device=name)


def test_one_training_cannot_run_in_several_processes():
    settings = load_settings(CHECKOUT / "params.yaml")
    changes = {
        "runtime": Runtime(device="mps", threads=1, precision="auto"),
        "transfer": settings.transfer.model_copy(update={"processes": 2}),
    }
    [conflict] = conflicts(settings.model_copy(update=changes))
    assert "processes to 1" in conflict


def test_precision_does_not_follow_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert dtype_for("auto", MPS) == torch.float32
    assert (
        without_autocast(SimpleNamespace(device=MPS, is_meta=False, is_cuda=False)).device == "mps"
    )


def test_float64_is_not_sent(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, device: tensor)
    sent = (send(torch.zeros(1, dtype=dtype), MPS).dtype for dtype in (torch.double, torch.long))
    assert [*sent] == [torch.float32, torch.long]


def test_its_random_state_is_kept(mac, tmp_path, monkeypatch):
    monkeypatch.setattr("vda.ops.devices.device_of", lambda _: MPS)
    with same_draws(None):
        pass
    (checkpoint := Checkpoint(tmp_path / "c.pt", 0)).save({}, MPS)
    restore_generators(checkpoint.load(), MPS)
    assert mac == [7, 7]


def test_the_fused_lstm_cell_is_for_cuda_alone(monkeypatch):
    monkeypatch.setattr(torch.ops.aten, "_thnn_fused_lstm_cell", None)
    gates, memory = (torch.empty(2, width, device="meta") for width in (12, 3))
    assert _lstm(gates, gates, memory)[0].shape == (2, 3)


def test_extraction_has_a_batch_size_for_it(scenes, tmp_path):
    def extractor(pictures):
        return [(torch.ones(1, 2), torch.ones(1, 4)) for _ in pictures]

    extractor.width, extractor.fingerprint = 2, "made up"
    keys = [next(scenes.glob("images/*/*")).relative_to(scenes).as_posix()]
    extract_shard(extractor, scenes, keys, tmp_path / "a.h5", most=1, device=MPS)
    assert (tmp_path / "a.h5").exists()
