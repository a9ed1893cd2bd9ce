"""Tables and figures, made from plain scores."""
