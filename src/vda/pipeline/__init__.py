"""The engine: the table of stages, and all that is derived from it."""

from pathlib import Path

RULES = Path(__file__).with_name("rules.smk")  # which a project's Snakefile includes
