"""params.yaml: its keys, their defaults, and the checks that it has to pass."""
