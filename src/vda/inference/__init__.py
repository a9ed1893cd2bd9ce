"""Using a trained model outside a project: load it, chat with it, or run it over a file."""
