"""The pipeline: the table of stages, and everything that is derived from it."""

from pathlib import Path

RULES = Path(__file__).with_name("rules.smk")  # included by a project's Snakefile
