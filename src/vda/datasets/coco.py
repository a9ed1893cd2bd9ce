"""COCO's object boxes and captions."""

from pathlib import Path
from typing import Any, NamedTuple

from vda.datasets.records import (
    Fault,
    field,
    numbered,
    parse_each,
    read_json,
    read_list,
    require_records,
)


class Labelled(NamedTuple):
    path: Path
    boxes: list[list[float]]  # x1, y1, x2, y2 in pixels
    classes: list[int]  # from 1; 0 is the background


class CaptionFile(NamedTuple):
    path: Path
    images: list[int]
    texts: list[str]


def read_captions(path: Path) -> CaptionFile:
    def parse(record: Any) -> tuple[int, str]:
        return field(record, "image_id", int), " ".join(field(record, "caption", str).split())

    found = parse_each(path, numbered("annotation", read_list(path, "annotations")), parse)
    return CaptionFile(path, [image for image, _ in found], [text for _, text in found])


def read_boxes(path: Path, pictures_folder: Path) -> list[Labelled]:
    content = read_json(path)

    def records(key: str) -> list[Any]:
        return require_records(path, content.get(key) if isinstance(content, dict) else None, key)

    def parse_image(record: Any) -> tuple[int, Labelled]:
        return field(record, "id", int), Labelled(
            pictures_folder / field(record, "file_name", str), [], []
        )

    pictures = dict(parse_each(path, numbered("image", records("images")), parse_image))

    def parse_box(record: Any) -> None:
        picture = pictures.get(field(record, "image_id", int))
        if picture is None or len(box := field(record, "bbox", list)) != 4:
            raise Fault(
                "its image or its box is wrong. Name a listed image, and x, y, width, height"
            )
        x, y, width, height = box
        picture.boxes.append([x, y, x + width, y + height])
        picture.classes.append(field(record, "category_id", int))

    parse_each(path, numbered("annotation", records("annotations")), parse_box)
    return list(pictures.values())
