"""Tensor operations and layers that the models share, in forms that suit the device."""
