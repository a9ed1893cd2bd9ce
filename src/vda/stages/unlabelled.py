"""Extract the region features of a challenge's test split, and tokenize its text."""

from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from vda.data.dialogs import tokenize_dialogs
from vda.datasets.picture_index import PictureIndex
from vda.datasets.pictures import list_pictures
from vda.datasets.unlabelled import locate, read_unlabelled, with_options
from vda.extractors.extraction import extract_regions
from vda.extractors.store import SHARD_FILE, RegionStore
from vda.files import save_json
from vda.settings.schema import Runtime, Unlabelled


def run(
    out: Path,
    resume: Path,
    root: Path,
    corpus: Path,
    detector_folder: Path | None,
    task: str,
    unlabelled: Unlabelled,
    imported: list[Path],
    regions: dict[str, Any],
    runtime: Runtime,
    recipe: dict[str, Any],
) -> None:
    save_json(out / "contents.json", recipe["inputs"]["raw"])  # for a model that reads the images
    asked = read_unlabelled(root / str(unlabelled.file(task)))
    file = with_options(asked, task)
    pictures = [str(dialog.image) for dialog in file.dialogs]
    if imported or unlabelled.images:
        keys = RegionStore(imported).keys if imported else list_pictures(root, unlabelled.images)
        pictures = locate(asked, PictureIndex(keys))
    tokenizer = Tokenizer.from_file(str(corpus / "tokenizer.json"))
    tokenize_dialogs(file, pictures, tokenizer, {}, {}).save(out / "dialogs")
    save_json(out / "ids.json", asked.ids)
    if regions["extractor"] in ("imported", "none"):
        return
    keys, path, label = sorted(set(pictures)), resume / SHARD_FILE, f"extract the {task} test split"
    extract_regions(root, keys, keys, path, label, regions, runtime.model_dump(), detector_folder)
    path.replace(out / SHARD_FILE)
