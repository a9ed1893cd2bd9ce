"""The one scorer of written answers."""
