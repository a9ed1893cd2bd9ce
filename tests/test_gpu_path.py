"""What matters on a GPU alone, as far as a CPU can show it. `make test-gpu` runs the rest.

Fake CUDA tensors stand in for a GPU where no value is needed.
"""

from functools import partial

import numpy as np
import pytest
import torch
from fake_cuda import CUDA, fake_cuda
from PIL import Image
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torchvision.ops import poolers

from vda.datasets.coco import read_boxes
from vda.datasets.pictures import open_picture
from vda.extractors.detr import pretrained_detr
from vda.extractors.extractor import Selection
from vda.extractors.faster_rcnn import FasterRcnnExtractor
from vda.extractors.small_detector import recall, small_detector
from vda.models import dialog, vqa
from vda.models.pretrained import MAX_PIECES, NO_PIECE, Backbone
from vda.ops.devices import choose_device, prepare
from vda.settings.loading import load_settings
from vda.training.precision import place

import checks
import paper
from helpers import CHECKOUT, build
from paper_cost import step_flops
from random_bert import TINY, save_random_bert
from rig import Case, Rig

LEARNS = partial(checks.model, case=Case("dialog", "lf"), precision="float32")


@pytest.fixture
def backbone(tmp_path):
    return Backbone(save_random_bert(tmp_path, [f"w{n}" for n in range(100)], TINY)).train()


def sentences(count, length):
    pieces = torch.full((count, MAX_PIECES), NO_PIECE)
    pieces[:, :length] = torch.randint(100, (count, length), generator=torch.manual_seed(0))
    return pieces


def shapes_of_passes(backbone, pieces):
    shapes = []
    backbone.transformer.register_forward_pre_hook(lambda _, given: shapes.append(given[0].shape))
    with fake_cuda():
        backbone.to(CUDA)(pieces)
    return shapes


def test_checkpoint_is_shown_the_device_whose_dropout_it_must_repeat(backbone, monkeypatch):
    """It saves the random state of the devices of its tensor arguments, and of no other."""
    devices = set()

    def watched(function, *arguments, **options):
        devices.update(argument.device for argument in arguments)
        return checkpoint(function, *arguments, **options)

    monkeypatch.setattr("vda.models.pretrained.checkpoint", watched)
    shapes_of_passes(backbone, sentences(4000, 8))
    assert devices == {CUDA}


def test_no_kernel_would_be_fetched_from_the_hub(backbone, small_detr):
    assert not backbone.transformer.use_kernels
    assert not pretrained_detr(str(small_detr)).use_kernels


def test_a_gpu_does_not_compile_its_attention_for_each_shape(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert choose_device("auto").type == "cuda"
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_a_gpu_encodes_short_sentences_in_few_passes(backbone):
    assert len(shapes_of_passes(backbone, sentences(4096, 8))) == 4


def test_long_sentences_take_no_more_memory_than_short_ones(backbone):
    shapes = shapes_of_passes(backbone, sentences(512, MAX_PIECES))
    assert max(shape.numel() for shape in shapes) == 8192


def test_a_gpu_scores_written_answers_in_few_passes_with_no_wait_between(world, tmp_path):
    model, calls = build(dialog.find("lf-gen", tmp_path), world), []
    model.writer.language.register_forward_hook(lambda *_: calls.append(1))
    with fake_cuda() as device:
        batch = next(iter(world.dialog_batches)).to(CUDA)
        output = torch.empty(*batch.target.shape, 16, device=CUDA)
        table = model.to(CUDA).candidate_table(batch.candidates)
        assert model.score_candidates(output, table, batch).shape == (12, 10, 100)
    assert (len(calls), device.reads) == (2, 0)


def test_roi_align_keeps_its_own_kernel_where_there_is_no_backward_pass(scenes, monkeypatch):
    """On a GPU, torchvision compiles another if it finds that repeatable kernels are asked for."""
    asked, roi_align = [], poolers.roi_align

    def watched(*arguments, **options):
        asked.append(torch.are_deterministic_algorithms_enabled())
        return roi_align(*arguments, **options)

    monkeypatch.setattr(poolers, "roi_align", watched)
    device, model = prepare("cpu", threads=1), small_detector(classes=5)
    first, *_ = read_boxes(scenes / "annotations/instances_val2014.json", scenes / "images/val2014")
    FasterRcnnExtractor(model, Selection(2, 4, 0.5), device)([open_picture(first.path)])
    recall(model, [first])
    assert asked == [False, False]
    assert torch.get_deterministic_debug_mode() == 1


def test_a_pictures_regions_do_not_depend_on_the_others_in_its_batch():
    """A GPU is handed eight at a time. A CPU, and a chat on any device, is handed one."""
    random, device = np.random.default_rng(0), prepare("cpu", threads=1)
    shapes = [(30, 64, 3), (64, 40, 3), (30, 64, 3)]
    pictures = [Image.fromarray(random.integers(256, size=s, dtype=np.uint8)) for s in shapes]
    extractor = FasterRcnnExtractor(small_detector(classes=5), Selection(16, 16, 0.5), device)
    assert_close(extractor(pictures), [extractor([picture])[0] for picture in pictures])


def test_the_benchmarks_read_the_paper_preset_as_a_project_does(scenes, vda, tmp_path):
    vda("init", tmp_path / "p", "--preset", "paper", "--data", scenes)
    settings = load_settings(tmp_path / "p/params.yaml")
    for task, family in ("vqa", vqa), ("dialog", dialog):
        for name in family.MODELS:
            expected = settings.offered_to(name, task)
            expected.pop("checkpoint", None)  # which params.yaml calls "from"
            assert expected.items() <= paper.offered_to(name, task).items()


@pytest.mark.long
def test_a_dialog_step_of_the_paper_preset_costs_what_the_docs_say(real_data):
    negatives = paper.offered_to("vda", "dialog")["negatives"]
    teraflop = step_flops(real_data, "vda", negatives) / 1e12
    assert teraflop < 40
    assert f"in place of {teraflop:.0f}," in (CHECKOUT / "docs/how-to/full-scale.md").read_text()


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    return Rig(tmp_path_factory.mktemp("rig"), prepare("cpu", threads=1), full=False)


def other_weights(model, *where):
    torch.nn.init.normal_(model.candidate_encoder.embedding.weight)
    return place(model, *where)


@pytest.mark.parametrize(
    ("broken", "stand_in", "check", "message"),
    [
        ("vda.training.optimizer_step._descend", lambda *_: None, LEARNS, "took its loss from"),
        ("checks.place", other_weights, LEARNS, "differs from the CPU"),
        (
            "vda.models.pretrained.checkpoint",
            partial(checkpoint, preserve_rng_state=False),
            partial(checks.recomputed_dropout, precision="float32"),
            "gradients differ",
        ),
        (
            "vda.training.loop.restore_generators",
            lambda *_: None,
            checks.resumed_training,
            "weights are",
        ),
    ],
    ids=["no learning", "other scores", "other dropout", "lost generators"],
)
def test_make_test_gpu_notices_a_fault(rig, monkeypatch, broken, stand_in, check, message):
    monkeypatch.setattr(broken, stand_in)
    with pytest.raises(AssertionError, match=message):
        check(rig)
