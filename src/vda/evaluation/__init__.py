"""Running a model over a split, and what its scores show."""
