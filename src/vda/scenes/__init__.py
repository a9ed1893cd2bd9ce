"""A generated world of coloured shapes, written in the official file layouts."""
