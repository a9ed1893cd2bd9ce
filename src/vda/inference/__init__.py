"""A trained model with no project around it: load it, chat with it, or run it over a file."""
