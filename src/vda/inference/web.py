"""The server of the chat page. The browser holds the dialog, and the server only the images."""

import io
import logging
import socket
from base64 import b64encode
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

from flask import Flask, Response, request
from PIL.Image import Image
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from vda.asking.requests import Shown
from vda.datasets.pictures import UnreadableError, open_picture
from vda.errors import InputError
from vda.inference.answerer import Answerer
from vda.inference.conversation import Conversation, unknown_words_in
from vda.reports.boxes import light_up
from vda.reports.templates import render_template

LOOPBACK = "127.0.0.1"
UPLOAD_LIMIT = 30  # MB
IMAGES_KEPT = 16  # in memory; no upload is written to the disk
PREVIEW = 1024  # pixels
POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"


class Chat:
    """The actions that the page can request. The model serves one at a time."""

    def __init__(self, model: Answerer, saved: Path) -> None:
        self._model, self._saved, self._lock = model, saved, Lock()
        self._openings: OrderedDict[str, Conversation] = OrderedDict()  # by their images' hashes

    def show(self, image: Image) -> dict[str, str]:
        with self._lock:
            opening = Conversation.about(self._model, image, None)
            self._openings[key := Shown.of(lambda: image).key] = opening
            self._openings.move_to_end(key)
            if len(self._openings) > IMAGES_KEPT:
                self._openings.popitem(last=False)
        return {"key": key, "caption": opening.caption, "preview": _data_url(image)}

    def ask(self, sent: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            talk = self._conversation(sent)
            reply, weights = talk.ask(self._model, sent["question"])
        image, regions = talk.picture, reply.region_weights
        return {
            "answer": reply.answer,
            "weights": weights,
            "distrusted": reply.distrusted,
            "note": unknown_words_in(self._model, sent["question"]),
            "lit": _data_url(light_up(image, reply.boxes, regions)) if image and regions else "",
        }

    def save(self, sent: dict[str, Any]) -> dict[str, str]:
        with self._lock:
            return {"path": str(self._conversation(sent).save(self._saved))}

    def _conversation(self, sent: dict[str, Any]) -> Conversation:
        key, caption = sent["image"], sent["caption"].strip()
        if key and key not in self._openings:
            raise InputError("The chat no longer has this image. Choose the same file again.")
        opening = self._openings[key] if key else Conversation.about(self._model, None, caption)
        turns, saved = ([(q, a) for q, a in sent[name]] for name in ("turns", "saved"))
        return replace(opening, caption=caption or opening.caption, turns=turns, saved=saved)


def application(model: Answerer, image: Image | None, caption: str | None, saved: Path) -> Flask:
    app, chat = Flask(__name__, static_folder=None), Chat(model, saved)
    app.config.update(
        MAX_CONTENT_LENGTH=UPLOAD_LIMIT * 10**6, TRUSTED_HOSTS=[LOOPBACK, "localhost"]
    )
    start = {"image": chat.show(image) if image else None, "caption": caption or ""}
    start["model"] = model.model.name
    page = render_template(
        "chat.html", "vda.inference", model=model, start=start, most=UPLOAD_LIMIT
    )

    @app.before_request
    def only_from_the_page() -> Any:
        """Require a header that another site cannot make a browser send."""
        is_foreign = request.method == "POST" and "X-Chat" not in request.headers
        return ({"error": "Only the chat page may send this."}, 403) if is_foreign else None

    @app.post("/image")
    def upload() -> dict[str, str]:
        name = Path(request.args.get("name", "The file"))
        try:
            return chat.show(open_picture(name, request.get_data()))
        except UnreadableError as error:
            raise InputError(
                f"{name} cannot be read ({error.reasons[name]}). Choose an image file, such as a "
                "JPEG, a PNG or a HEIC."
            ) from None

    headers = {"Content-Security-Policy": POLICY, "Cache-Control": "no-store"}
    app.add_url_rule(
        "/",
        "page",
        lambda: Response(page.encode(errors="replace"), headers=headers, mimetype="text/html"),
    )
    app.add_url_rule("/ask", "ask", lambda: chat.ask(request.get_json()), methods=["POST"])
    app.add_url_rule("/save", "save", lambda: chat.save(request.get_json()), methods=["POST"])
    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
    app.register_error_handler(HTTPException, lambda e: ({"error": e.description}, e.code))
    return app


def serve(
    model: Answerer, image: Image | None, caption: str | None, saved: Path, port: int
) -> None:
    try:
        listening = socket.create_server((LOOPBACK, port))
    except OSError:
        raise InputError(f"Port {port} is taken. Choose another with --port.") from None
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    app = application(model, image, caption, saved)
    server = make_server(LOOPBACK, port, app, threaded=True, fd=listening.fileno())
    print(f"Open http://{LOOPBACK}:{port}. Ctrl+C ends the chat.", flush=True)
    server.serve_forever()


def _data_url(image: Image) -> str:
    (small := image.copy()).thumbnail((PREVIEW, PREVIEW))
    small.save(content := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{b64encode(content.getvalue()).decode()}"
