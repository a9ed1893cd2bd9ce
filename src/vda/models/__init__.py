"""One file per model, made of the parts in `vda.nn`."""
