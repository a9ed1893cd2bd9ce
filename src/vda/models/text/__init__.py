"""Models that write a sentence: a translation of another, or an image's caption."""

from vda.models.blueprint import Blueprint
from vda.models.text.writer import Writer

BLUEPRINT = Blueprint(Writer)
