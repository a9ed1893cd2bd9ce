"""The chat as a page: the regions and the turns that an answer used light up."""

from html import escape
from typing import Any

import gradio as gr
from PIL.Image import Image

from vda.errors import InputError
from vda.inference.answerer import Answerer
from vda.inference.chat import Conversation
from vda.reports.boxes import light_up

LOOPBACK = "127.0.0.1"
UPLOAD_LIMIT = "30mb"
CSS = """
#dialog p { margin: .25rem 0; padding: .3rem .6rem; border-radius: .4rem; overflow-wrap: anywhere; }
#dialog small { float: right; margin-left: 1rem; }
#dialog .latest { font-size: 1.15rem; border: 1px solid #8888; }
"""


def page(model: Answerer, picture: Image | None, caption: str | None) -> gr.Blocks:
    def ask(
        image: Image | None, given: str, question: str, talk: Conversation | None
    ) -> tuple[Any, ...]:
        if not (question := question.strip()):
            return gr.skip(), gr.skip(), "", talk
        try:
            talk = talk or Conversation.about(model, image, given.strip())
            reply, entries = talk.ask(model, question)
        except InputError as error:
            return gr.skip(), f"<p>{escape(str(error))}</p>", gr.skip(), None
        lit = (
            light_up(image, reply.boxes, reply.region_weights)
            if image and reply.region_weights
            else image
        )
        return lit, _dialog(talk.note, entries, question, reply.answer), "", talk

    with gr.Blocks(title="vda", analytics_enabled=False) as blocks:
        gr.HTML("<h1>Ask about a picture</h1>", padding=False)
        talk = gr.State()
        with gr.Row():
            image = gr.Image(
                picture, type="pil", sources=["upload"], label="Picture", height=320, format="png"
            )
            lit = gr.Image(
                label="Where the model looked", interactive=False, height=320, elem_id="lit"
            )
        given = gr.Textbox(caption, label="Caption", placeholder="Optional. A change starts anew")
        dialog = gr.HTML(elem_id="dialog", padding=False)
        question = gr.Textbox(label="Question", placeholder="Type it, and press Enter")
        question.submit(ask, [image, given, question, talk], [lit, dialog, question, talk])
        # `input` would miss a caption that arrives with no key press.
        anew = [image.change, given.change, gr.Button("New dialog").click]
        gr.on(anew, lambda: (None, "", None), None, [lit, dialog, talk], show_progress="hidden")
    return blocks


def serve(model: Answerer, picture: Image | None, caption: str | None, port: int) -> None:
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])  # no download
    blocks = page(model, picture, caption)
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


def _dialog(note: str, entries: list[tuple[str, float | None]], question: str, answer: str) -> str:
    def line(text: str, weight: float | None) -> str:
        if weight is None:
            return f"<p>{escape(text)}</p>"
        shade = f"background: rgba(255, 176, 0, {0.8 * weight:.2f})"
        return f'<p class="turn" style="{shade}"><small>{weight:.2f}</small>{escape(text)}</p>'

    latest = f'<p class="latest">{escape(question)} <b>{escape(answer)}</b></p>'
    return "".join([f"<p><i>{escape(note)}</i></p>", *(line(*entry) for entry in entries), latest])
