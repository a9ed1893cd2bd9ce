"""The one training loop, and what surrounds it: devices, prediction, model folders."""
