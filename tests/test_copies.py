import shutil
from random import Random

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from PIL import Image, ImageDraw
from PIL.Image import Resampling

from vda.datasets import copies
from vda.datasets.copies import originals
from vda.datasets.embedded import embedded_pictures
from vda.datasets.pictures import open_picture
from vda.scenes.world import Thing, compose, paint


def photo(seed):
    colours = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(colours).resize((192, 144), Resampling.BICUBIC)


def page(word):
    image = Image.new("RGB", (240, 200), "white")
    lines = [f"Line {n} says that the {word if n == 5 else 'cat'} is asleep." for n in range(12)]
    ImageDraw.Draw(image).text((8, 8), "\n".join(lines), "black")
    return image


def chart(top):
    image = Image.new("RGB", (240, 200), "white")
    for n, y in enumerate((40, 120, top, 70)):
        ImageDraw.Draw(image).rectangle((20 + 55 * n, y, 55 + 55 * n, 190), "steelblue")
    return image


def scene(shape, color):
    things = [Thing("square", "blue", "large", 16, 16), Thing(shape, color, "small", 48, 40)]
    return paint(things, Random(0))


def copies_in(root, **options):
    found = originals(root, [path.name for path in root.iterdir()], **options)
    return {key: first for key, first in found.items() if key != first}


@pytest.mark.parametrize("method", Resampling)
def test_resized_copies_map_to_the_smallest_key(tmp_path, method):
    photo(0).resize((48, 36), method).save(tmp_path / "a.png")
    photo(0).save(tmp_path / "b.png")
    photo(0).resize((100, 100), method).save(tmp_path / "c.jpg")
    photo(1).save(tmp_path / "d.png")
    assert copies_in(tmp_path) == {"b.png": "a.png", "c.jpg": "a.png"}


@pytest.mark.parametrize("ending", ["jpg", "webp", "bmp"])
@pytest.mark.parametrize("image", [photo(0), page("dog"), chart(90), scene("star", "red")])
def test_an_image_saved_again_is_a_copy(tmp_path, image, ending):
    image.save(tmp_path / "a.png")
    image.save(tmp_path / f"b.{ending}", quality=50 if ending == "jpg" else 80)
    assert copies_in(tmp_path) == {f"b.{ending}": "a.png"}
    assert copies_in(tmp_path, edited=False) == {}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (page("dog"), page("hog")),
        (chart(90), chart(92)),
        (scene("circle", "red"), scene("square", "red")),
        (scene("star", "red"), scene("star", "purple")),
    ],
)
def test_one_small_change_separates_two_images(tmp_path, one, other):
    one.save(tmp_path / "a.png")
    other.save(tmp_path / "b.png")
    other.save(tmp_path / "c.jpg")
    assert copies_in(tmp_path) == {"c.jpg": "b.png"}


def test_a_blurry_copy_does_not_link_two_images(tmp_path):
    page("dog").resize((40, 33)).save(tmp_path / "a.jpg")
    page("dog").save(tmp_path / "b.png")
    page("hog").save(tmp_path / "c.png")
    found = originals(tmp_path, ["a.jpg", "b.png", "c.png"])
    assert found["b.png"] != found["c.png"]
    assert "a.jpg" in (found["b.png"], found["c.png"])


def test_generated_scenes_are_no_copies(tmp_path):
    random = Random(0)
    for n in range(200):
        paint(compose(random), random).save(tmp_path / f"{n}.png")
    assert copies_in(tmp_path) == {}


@pytest.mark.parametrize("edited", [True, False])
def test_solid_colours_are_copies_only_with_equal_bytes(tmp_path, edited):
    for name, side, shade in ("a", 64, 90), ("b", 32, 90), ("c", 64, 91), ("d", 64, 90):
        Image.new("L", (side, side), shade).save(tmp_path / f"{name}.png")
    assert copies_in(tmp_path, edited=edited) == {"d.png": "a.png"}


def test_missing_and_unreadable_keys_map_to_themselves(tmp_path):
    keys = ["broken.png", "broken too.png", "folder", "missing.png", "x" * 5000]
    for name in keys[:2]:
        (tmp_path / name).write_text("no image")
    (tmp_path / "folder").mkdir()
    assert originals(tmp_path, iter(keys)) == {key: key for key in keys}


def test_images_inside_a_table_are_compared_with_files(tmp_path):
    photo(0).save(tmp_path / "a.png")
    photo(0).save(tmp_path / "small.jpg")
    cells = [(tmp_path / name).read_bytes() for name in ("a.png", "small.jpg")]
    pyarrow.parquet.write_table(pyarrow.table({"image": cells}), tmp_path / "t.parquet")
    equal, edited = (f"t.parquet/{path.name}" for path in embedded_pictures(tmp_path / "t.parquet"))
    keys = ["a.png", equal, edited]
    assert originals(tmp_path, keys) == dict.fromkeys(keys, "a.png")
    assert [*originals(tmp_path, keys, edited=False).values()] == ["a.png", "a.png", edited]


def test_only_files_with_an_equal_start_are_hashed(tmp_path, monkeypatch):
    for name, content in {"a": "x" * 5000 + "1", "b": "x" * 5000 + "2", "c": "y" * 5001}.items():
        (tmp_path / name).write_text(content)
    hashed = []
    monkeypatch.setattr(copies, "hash_of_file", lambda path: hashed.append(path.name) or path.name)
    assert copies_in(tmp_path, edited=False) == {}
    assert hashed == ["a", "b"]


def test_similar_images_are_decoded_a_few_times_each(tmp_path, monkeypatch):
    for n in range(20):
        page(f"{n:03}").save(tmp_path / f"{n}.png")
    opened = []
    monkeypatch.setattr(copies, "open_picture", lambda at: opened.append(at) or open_picture(at))
    assert copies_in(tmp_path) == {}
    assert len(opened) <= 20 * (2 + copies.CANDIDATES)


@pytest.mark.parametrize("folder", ["coco-mini", "daquar", "vqa-rad", "chartqa-200"])
def test_real_images_match_their_own_copies_alone(real_data, tmp_path, folder):
    paths = sorted(p for p in (real_data / folder).rglob("*") if p.suffix in (".jpg", ".png"))
    for n, path in enumerate(Random(0).sample(paths, 4)):
        shutil.copy(path, tmp_path / f"{n}")
        open_picture(path).resize((200, 150)).save(tmp_path / f"{n}.jpg")
    assert copies_in(tmp_path) == {f"{n}.jpg": f"{n}" for n in range(4)}
