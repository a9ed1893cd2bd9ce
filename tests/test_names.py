"""The parts of a model's name."""

import pytest

from vda.errors import InputError
from vda.models import vqa
from vda.runs import ModelName, Run


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("mca-i-h", ("mca-i-h", "mca-i-h", False, False, None, None)),
        ("lf-gen", ("lf-gen", "lf", True, False, None, None)),
        ("vda-dense", ("vda", "vda", False, True, None, None)),
        ("mine-gated", ("mine-gated", "mine-gated", False, False, None, None)),
        ("vlms", ("vlms", "vlms", False, False, None, None)),
        ("vlm-big", ("vlm-big", "vlm-big", False, False, "vlm-big", None)),
        ("vlm-gated", ("vlm-gated", "vlm-gated", False, False, "vlm", "gated")),
        ("vlm-big-tuned", ("vlm-big-tuned", "vlm-big-tuned", False, False, "vlm-big", "tuned")),
    ],
)
def test_a_name_is_parsed_into_its_parts(name, parts):
    assert ModelName.of(name) == parts
    assert Run("dialog", name, 0).design == parts[0]


def test_a_suffix_that_a_vqa_model_lacks_does_not_run_the_plain_one(tmp_path):
    with pytest.raises(InputError, match="names the model 'vlm-gen'"):
        vqa.find("vlm-gen", tmp_path)
