"""One function, `run`, for each stage. `vda.pipeline.table` says what each is given."""
