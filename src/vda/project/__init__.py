"""The commands that make, upgrade and use a project."""
