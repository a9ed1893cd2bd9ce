"""`vda chat` and `vda predict`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import vda
from vda.datasets.pictures import open_picture
from vda.datasets.roles import Options
from vda.datasets.unlabelled import read_unlabelled
from vda.datasets.visdial import are_single_questions
from vda.errors import InputError
from vda.models.names import DEFAULT_VLM
from vda.pipeline.folders import MODELS, OWN
from vda.pipeline.opened import watching
from vda.progress import say
from vda.project.naming import options_for, pictures_for
from vda.settings.loading import PARAMS

if TYPE_CHECKING:
    from vda.inference.loading import ChatOptions

PREFERRED = (
    "dialog/vda-plus",
    "dialog/vda",
    "dialog/*",
    "vqa/v2/vda-plus",
    "vqa/v2/vda*",
    "vqa/*/*",
)


def chat(
    name: str | None,
    image: Path | None,
    caption: str | None,
    saved: Path,
    port: int | None,
    tiles: bool | None,
    check_history: bool,
) -> None:
    """Chat in the terminal, or in a browser if `port` is given."""
    if image and not image.exists():
        raise InputError(f"{image} is missing. Correct its path.")
    picture = open_picture(image) if image else None
    model = vda.load(name or _default_model(), tiles=tiles, check_history=check_history)
    if port:
        from vda.inference.web import serve

        serve(model, picture, caption, saved, port)
    else:
        from vda.inference.chat import chat

        chat(model, picture, caption, saved)


@contextmanager
def saying_how_to_go_on() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. Run the same command again to continue from here.")
        raise


@saying_how_to_go_on()
def predict(
    name: str | None,
    file: Path,
    images: Path | None,
    output: Path,
    options: Options,
    chat_options: "ChatOptions",
) -> int:
    from vda.inference.loading import open_answerer
    from vda.inference.predict import predict, require_writable
    from vda.project.identity import Identity, folder_of_code

    require_writable(output, file)
    asked = read_unlabelled(file, options_for(file, options), "test" * bool(options.test_where))
    task = "vqa" if are_single_questions(asked.file.dialogs) else "dialog"
    name, real = name or _default_model(), output.resolve()
    kept = real.with_name(f".{real.name}.vda-replies")  # kept until the output is complete
    with watching(folder_of_code(name)):
        answerer = open_answerer(name, "auto", OWN, task, chat_options)
        identity = Identity(answerer.model)
        count = predict(answerer, identity.store(kept), asked, images or pictures_for(file), output)
    identity.remove_store()
    return count


def _default_model() -> str:
    for pattern in PREFERRED:
        if found := sorted(MODELS.glob(f"{pattern}/seed*/model.json")):
            say(f"Using {found[0].parent}. Choose another with --model.")
            return str(found[0].parent)
    if PARAMS.exists():
        raise InputError(f"There is no trained model under {MODELS}. Name one, or add --model vlm.")
    say(f"Using the pretrained {DEFAULT_VLM}. Choose another with --model.")
    return DEFAULT_VLM
