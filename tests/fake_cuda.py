"""torch's fake CUDA tensors, which have a device and a shape but no values. No GPU is involved.

Tensors on the host stay real, so they can decide shapes. Whatever is read from the device is zero.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
MODE = FakeTensorMode(allow_non_fake_inputs=True)
READS = {Tensor.cpu, Tensor.tolist, Tensor.item, Tensor.__int__, Tensor.__float__, Tensor.__bool__}


class FakeCuda(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.reads = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is Tensor.pin_memory:
            return args[0]
        if not any(map(_is_cuda, tree_leaves((args, kwargs)))):
            return func(*args, **kwargs)
        if func in READS:
            self.reads += 1
            return func(torch.zeros(args[0].shape, dtype=args[0].dtype))
        if func == Tensor.data.__set__:
            return _become(*args)
        with MODE:
            if func in (torch.lstm, torch.gru) and args[0].ndim == 2:  # packed: it asks the driver
                words, _, states, weights, *_ = args
                return nn.functional.linear(words, weights[0]), *tree_leaves(states)
            if func is torch.autograd.grad:  # whose engine asks the driver
                return [*map(torch.empty_like, tree_leaves(args[1]))]
            return func(*args, **kwargs)


def _is_cuda(value):
    return isinstance(value, FakeTensor) or (isinstance(value, torch.device) and value == CUDA)


def _become(tensor, fake):
    """In place, as `Module.to` does it. torch's own swap refuses a tensor with weak references."""
    if not isinstance(tensor, FakeTensor):
        if isinstance(tensor, nn.Parameter):
            fake = nn.Parameter(fake, tensor.requires_grad)
        tensor.__class__, fake.__class__ = fake.__class__, tensor.__class__
        tensor.__dict__, fake.__dict__ = fake.__dict__, tensor.__dict__
        torch._C._swap_tensor_impl(tensor, fake)


def _move(module, device):
    for tensor in *module.parameters(), *module.buffers():
        _become(tensor, tensor.detach().to(device))
    return module


@contextmanager
def fake_cuda():
    """Within it, models and batches can move to CUDA. Its `reads` counts the waits for a value."""
    with (
        patch.object(nn.Module, "to", _move),
        patch.object(FakeTensor, "tolist", lambda fake: fake.cpu().tolist()),  # as one read
        patch("vda.data.batches.read_ahead", map),  # a mode holds in one thread
        torch.backends.cudnn.flags(enabled=False),  # which asks the driver
        FakeCuda() as mode,
    ):
        yield mode
