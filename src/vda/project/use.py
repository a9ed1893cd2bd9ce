"""`vda chat` and `vda predict`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import vda
from vda.datasets.pictures import open_picture
from vda.datasets.roles import Options
from vda.datasets.unlabelled import read_unlabelled
from vda.errors import InputError
from vda.models.names import DEFAULT_VLM
from vda.pipeline.code import Code
from vda.pipeline.digests import Digests
from vda.pipeline.folders import MODELS
from vda.pipeline.opened import opened_by, watching
from vda.progress import say
from vda.project.naming import options_for, pictures_for
from vda.settings.loading import PARAMS

PREFERRED = ("dialog/vda-plus", "dialog/vda", "dialog/*", "vqa/v2/vda*", "vqa/*/*")


def chat(
    folder: Path | None, image: Path | None, caption: str | None, saved: Path, port: int | None
) -> None:
    """In a browser if there is a `port`."""
    if port and not find_spec("gradio"):
        raise InputError("--web needs Gradio. In vda's checkout, run: pip install '.[web]'")
    if image and not image.exists():
        raise InputError(f"{image} is missing. Correct its path.")
    picture = open_picture(image) if image else None
    model = vda.load(folder or _default_model())
    if port:
        from vda.inference.web import serve

        serve(model, picture, caption, saved, port)
    else:
        from vda.inference.chat import chat

        chat(model, picture, caption, saved)


@contextmanager
def _saying_how_to_go_on() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. Run the same command again to go on from here.")
        raise


@_saying_how_to_go_on()
def predict(
    folder: Path | None, file: Path, images: Path | None, output: Path, options: Options
) -> int:
    from vda.inference.fingerprint import fingerprint
    from vda.inference.predict import predict, require_writable

    require_writable(output, file)
    asked = read_unlabelled(file, options_for(file, options), "test" * bool(options.test_where))
    rounds = [
        (d.caption, turn.options, n) for d in asked.file.dialogs for n, turn in enumerate(d.rounds)
    ]
    are_single = not any(caption or offered is not None or n for caption, offered, n in rounds)
    folder = folder or _default_model()
    with watching():
        model = vda.load(folder, task="vqa" if are_single else "dialog")
    code = Code(Digests(Path(os.devnull)))  # with no cache, since there may be no project

    def needed_by(own: list[str]) -> set[Path]:
        return (files := code.files(own)) | {*filter(Path.is_file, opened_by(files))}

    known_as = fingerprint(model, folder, needed_by)
    return predict(model, known_as, asked, images or pictures_for(file), output)


def _default_model() -> Path:
    for pattern in PREFERRED:
        if found := sorted(MODELS.glob(f"{pattern}/seed*/model.json")):
            say(f"Using {found[0].parent}. Choose another with --model.")
            return found[0].parent
    if PARAMS.exists():
        raise InputError(f"There is no trained model under {MODELS}. Name one, or add --model vlm.")
    say(f"Using the pretrained {DEFAULT_VLM}. Choose another with --model.")
    return Path(DEFAULT_VLM)
