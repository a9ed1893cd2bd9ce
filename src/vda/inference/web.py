"""The chat as a page: the regions and the turns that an answer used light up."""

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from threading import Lock
from typing import Any

import gradio as gr
from PIL.Image import Image

from vda.datasets.pictures import endings, open_picture
from vda.errors import InputError
from vda.inference.answerer import Answerer
from vda.inference.conversation import Conversation, doubt_about
from vda.inference.tab import Slot, Tab
from vda.inference.uploads import private_uploads
from vda.reports.boxes import light_up

LOOPBACK = "127.0.0.1"
UPLOAD_LIMIT = "30mb"
CSS = """
#dialog p { margin: .25rem 0; padding: .3rem .6rem; border-radius: .4rem; overflow-wrap: anywhere; }
#dialog small { float: right; margin-left: 1rem; }
#dialog .latest { font-size: 1.15rem; border: 1px solid #8888; }
"""


def page(model: Answerer, picture: Image | None, caption: str | None, saved: Path) -> gr.Blocks:
    one_at_a_time = Lock()  # in place of Gradio's queue, where an event would miss a restart

    def begin(upload: str | None, given: str) -> Conversation:
        image = open_picture(Path(upload)) if upload else None
        return Conversation.about(model, image, given.strip())

    def ask(slot: Slot, upload: str | None, given: str, question: str) -> tuple[Any, ...]:
        if not (question := question.strip()):
            return gr.skip(), gr.skip(), "", gr.skip()
        try:
            talk = slot.talk = slot.talk or begin(upload, given)
            reply, entries = talk.ask(model, question)
        except InputError as error:
            slot.talk = None
            return gr.skip(), f"<p>{escape(str(error))}</p>", gr.skip(), gr.skip()
        image, weights = talk.picture, reply.region_weights
        lit = light_up(image, reply.boxes, weights) if image and weights else image
        latest = f'<p class="latest">{escape(question)} <b>{escape(reply.answer)}</b></p>'
        shown = _dialog(talk.note, entries) + latest + _note(doubt_about(model, question))
        return lit, shown, "", _turns(talk)

    def edit(
        change: Callable[..., object], slot: Slot, upload: str | None, given: str, *values: Any
    ) -> tuple[Any, ...]:
        try:
            slot.talk = slot.talk or begin(upload, given)
            said = f"Saved in {path}." if (path := change(slot.talk, *values)) else ""
        except InputError as error:
            said = str(error)
        talk = slot.talk
        shown = _dialog(talk.note, [(entry, None) for entry in talk.entries()]) if talk else ""
        return shown + _note(said), _turns(talk)

    def unless_restarted(work: Callable[..., tuple[Any, ...]]) -> Callable[..., Any]:
        def run(tab: Tab, *inputs: Any) -> Any:
            slot = tab.use()
            with one_at_a_time:
                outputs = work(slot, *inputs)
            return outputs if slot is tab.current else gr.skip()

        return run

    with gr.Blocks(title="vda", analytics_enabled=False) as blocks:
        gr.HTML(
            f'<h1>Ask about a picture</h1><p id="about">{escape(model.about)}</p>', padding=False
        )
        tab = gr.State(Tab(has_picture=picture is not None))
        with gr.Row():
            image = gr.Image(
                picture,
                type="filepath",
                image_mode=None,  # the file as it is, since Gradio's conversion loses some pictures
                sources=["upload"],
                label="Picture",
                height=320,
                format="png",
            )
            lit = gr.Image(
                label="Where the model looked",
                interactive=False,
                height=320,
                elem_id="lit",
                visible=model.has_regions,
            )
        given = gr.Textbox(caption, label="Caption", placeholder="Optional. A change starts anew")
        dialog = gr.HTML(elem_id="dialog", padding=False)
        question = gr.Textbox(label="Question", placeholder="Type it, and press Enter")
        with gr.Row():
            new, save = gr.Button("New dialog"), gr.Button("Save the dialog")
        with gr.Accordion("Edit what the model reads next"):
            with gr.Row(equal_height=True):
                turn = gr.Radio([], label="Turn", scale=2)
                better = gr.Textbox(label="Its right answer", scale=2)
                correct, remove = gr.Button("Correct"), gr.Button("Remove")
            with gr.Row(equal_height=True):
                invented = [
                    gr.Textbox(label=f"An invented turn {verb}", scale=2)
                    for verb in ("asks", "is answered")
                ]
                add = gr.Button("Add", scale=2)

        about, cleared = [tab, image, given], [lit, dialog, turn]
        at_once = {"queue": False, "show_progress": "hidden", "trigger_mode": "multiple"}
        question.submit(
            unless_restarted(ask),
            [*about, question],
            [lit, dialog, question, turn],
            trigger_mode="always_last",  # a question may follow one whose answer will be dropped
            concurrency_limit=None,
        ).then(_clear_if_restarted, tab, cleared, **at_once)
        changes: list[tuple[Any, Callable[..., object], list[Any]]] = [
            (correct, lambda it, n, text: it.correct(n or 0, text), [turn, better]),
            (remove, lambda it, n: it.remove(n or 0), [turn]),
            (add, Conversation.add, invented),
            (save, lambda it: it.save(saved), []),
        ]
        for button, change, values in changes:
            run = unless_restarted(partial(edit, change))
            button.click(run, [*about, *values], [dialog, turn], concurrency_limit=None)
        # `input` would miss a caption that arrives with no key press.
        gr.on([image.change, given.change, new.click], _restart, tab, cleared, **at_once)
        image.upload(partial(_change_picture, True), tab, given, **at_once)
        image.clear(partial(_change_picture, False), tab, given, **at_once)
    return blocks


def serve(
    model: Answerer, picture: Image | None, caption: str | None, saved: Path, port: int
) -> None:
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # no download
    endings()  # teaches Pillow HEIC, since Gradio opens each upload before we do
    with private_uploads():
        blocks = page(model, picture, caption, saved)
        try:
            blocks.launch(
                server_name=LOOPBACK,
                server_port=port,
                share=False,
                theme=theme,
                css=CSS,
                footer_links=[],
                max_file_size=UPLOAD_LIMIT,
                ssr_mode=False,
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError:
            raise InputError(f"Port {port} is taken. Choose another with --port.") from None
        print(f"Open http://{LOOPBACK}:{port}. Ctrl+C ends the chat.", flush=True)
        blocks.block_thread()


def _restart(tab: Tab) -> Any:
    tab.restart()
    return _clear_if_restarted(tab)


def _clear_if_restarted(tab: Tab) -> Any:
    """Also after an answer, since a restart may overtake it on its way to the browser."""
    return gr.skip() if tab.last_used is tab.current else (None, "", _turns(None))


def _change_picture(has_picture: bool, tab: Tab) -> Any:
    """The new caption. One that was written before there was a picture stays."""
    had_picture, tab.has_picture = tab.has_picture, has_picture
    return "" if had_picture else gr.skip()


def _dialog(note: str, entries: list[tuple[str, float | None]]) -> str:
    def line(text: str, weight: float | None) -> str:
        if weight is None:
            return f"<p>{escape(text)}</p>"
        shade = f"background: rgba(255, 176, 0, {0.8 * weight:.2f})"
        return f'<p class="turn" style="{shade}"><small>{weight:.2f}</small>{escape(text)}</p>'

    return _note(note) + "".join(line(*entry) for entry in entries)


def _note(text: str) -> str:
    return f"<p><i>{escape(text)}</i></p>" if text else ""


def _turns(talk: Conversation | None) -> gr.Radio:
    """The latest is chosen."""
    count = len(talk.turns) if talk else 0
    return gr.Radio([*range(1, count + 1)], value=count or None)
