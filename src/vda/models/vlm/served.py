"""Replies from a server with OpenAI's chat API, such as vLLM, llama.cpp or Ollama."""

import io
import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any
from urllib.parse import urlsplit

import openai

from vda.asking.requests import CUT_OFF, REFUSED, Reply, Request, Responder, Shown, without_secrets
from vda.asking.wording import THINK, Message, Wording
from vda.errors import InputError
from vda.progress import say

KEY = "OPENAI_API_KEY"
PARALLEL = 8  # requests
RETRIES, TIMEOUT = 4, 300.0  # after 429, 5xx, a lost connection, or so many seconds
GIVE_UP_AFTER = 20  # such failures in a row
LOSSLESS = 2_000_000  # pixels; a larger image is sent as JPEG
UNSUPPORTED = re.compile("unsupported|not support|unrecognized|unknown|not permitted", re.I)


class ServedModel(Responder):
    """`name` is MODEL@ADDRESS. Nothing is sent to any other address."""

    is_remote, images_at_once = True, 256

    def __init__(self, name: str, wording: Wording, parallel: int = PARALLEL) -> None:
        self._model, self._address = _model_and_address(name)
        self.name, self.wording, self._parallel = name, wording, parallel
        self._client = openai.OpenAI(
            base_url=self._address,
            api_key=os.getenv(KEY, "").strip() or "none",
            max_retries=RETRIES,
            timeout=TIMEOUT,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        # Servers know the limit by one name or the other. What one refuses is left out.
        self._options: dict[str, Any] = {
            "max_tokens": wording.max_tokens,
            "max_completion_tokens": wording.max_tokens,
            "temperature": 0,
            "chat_template_kwargs": {"enable_thinking": False},
        }
        self._encoded = lru_cache(2 * parallel)(_data_url)
        self._failures = 0  # in a row

    def reply(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """The threads are daemons, so that Ctrl+C does not wait for a slow server."""
        waiting, stopped = SimpleQueue[int](), Event()
        done = SimpleQueue[tuple[int, Reply | Exception]]()

        def work() -> None:
            with suppress(Empty):
                while not stopped.is_set():
                    n = waiting.get_nowait()
                    try:
                        done.put((n, self._ask(requests[n])))
                    except Exception as error:
                        done.put((n, error))

        for n in range(len(requests)):
            waiting.put(n)
        for _ in range(self._parallel):
            Thread(target=work, daemon=True).start()
        try:
            for _ in requests:
                n, found = done.get()
                if isinstance(found, Exception):
                    raise found
                yield n, found
        finally:
            stopped.set()

    def facts(self) -> dict[str, str]:
        listed = {"listed as": self._listing} if self._listing else {}
        return (
            {"served model": self._model, "server": self._address} | listed | self.wording.facts()
        )

    @cached_property
    def _listing(self) -> str:
        """The server's entry for the model, which shows if another model has taken its name."""
        try:
            models = self._client.with_options(max_retries=1, timeout=30).models.list().data
            named = [one for one in models if one.id in (self._model, f"{self._model}:latest")]
            [entry] = [one.to_dict(warnings=False) for one in named or models]
        except openai.APIConnectionError:
            raise InputError(
                f"No server answers at {self._address}. Start it, or correct the address."
            ) from None
        except (openai.OpenAIError, ValueError, TypeError, AttributeError):
            return ""
        if entry.get("owned_by") != "library":  # only Ollama's is the time of the model's files
            entry.pop("created", None)
        kept = {key: entry[key] for key in ("id", "root", "meta", "created") if entry.get(key)}
        return json.dumps(kept, sort_keys=True)

    def _ask(self, request: Request) -> Reply:
        if self._failures >= GIVE_UP_AFTER:
            return Reply.failure(f"not sent, since {GIVE_UP_AFTER} requests in a row had failed")
        messages = [
            *map(self._to_openai_message, self.wording.messages(request.asked, request.images))
        ]
        options = dict(self._options)
        try:
            answer = self._client.chat.completions.create(
                model=self._model, messages=messages, extra_body=options
            )
            text, finish, refusal = _parse_response(answer)
        except (openai.APIConnectionError, openai.RateLimitError, openai.InternalServerError) as e:
            self._failures += 1
            return Reply.failure(str(e))
        except (openai.AuthenticationError, openai.NotFoundError) as error:
            cure = f"Set {KEY} to its key"
            if error.status_code == 404:
                cure = "Check the model's name, and that the address ends as in /v1"
            reason = without_secrets(str(error))
            raise InputError(f"{self.name} was refused ({reason:.200}). {cure}.") from None
        except openai.APIStatusError as error:
            if self._drop_unsupported(options, str(error)):
                return self._ask(request)
            return Reply.failure(str(error))
        except (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError):
            return Reply.failure("the server's answer is not in the form of OpenAI's chat API")
        self._failures = 0
        if refusal or finish == "content_filter" or (finish == "stop" and not text.strip()):
            return Reply("", written=refusal or text, fault=REFUSED)
        if finish != "length" and not text.strip():
            return Reply.failure("the server's answer is empty")
        text = text.strip() or THINK  # all its tokens went into the field for reasoning
        return self.wording.reply(request.asked, text, CUT_OFF if finish == "length" else "")

    def _drop_unsupported(self, options: dict[str, Any], error: str) -> bool:
        named = [key for key in options if key in error and UNSUPPORTED.search(error)]
        if not named:
            return False
        first = min(named, key=error.index)
        if self._options.pop(first, None) is not None and first == "temperature":
            say(f"warning: {self.name} takes no temperature of 0, so its answers are sampled.")
        return True

    def _to_openai_message(self, message: Message) -> Any:
        *images, text = message["content"]
        parts = [
            {"type": "image_url", "image_url": {"url": self._encoded(part["image"])}}
            for part in images
        ]
        return message | {"content": [*parts, text] if parts else text["text"]}


def _parse_response(answer: Any) -> tuple[str, str, str]:
    """A response's text, finish reason and refusal. Reasoning is in another field, and ignored."""
    choice = answer.choices[0]
    content = choice.message.content or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    return content, choice.finish_reason, getattr(choice.message, "refusal", None) or ""


def _model_and_address(name: str) -> tuple[str, str]:
    model, address = re.split(r"(?i)@?(?=https?://)", name, maxsplit=1)
    try:
        parts = urlsplit(address)
        is_valid = bool(model and parts.hostname and parts.port != 0)
    except ValueError:
        is_valid = False
    if "@" in address or "?" in address:
        raise InputError(
            f"The address of {model or 'the server'} holds a password or a query, which would be "
            f"written into the results. Leave it out, and set {KEY} to the server's key."
        )
    if not is_valid:
        raise InputError(f"{name} names no model on a server. Write NAME@http://HOST:PORT/v1.")
    return model, address


def _data_url(shown: Shown) -> str:
    """The image as a data URL. It holds only the pixels, and none of the file's metadata."""
    (image := shown.open().copy()).info.clear()
    kind = "png" if image.width * image.height <= LOSSLESS else "jpeg"
    image.save(content := io.BytesIO(), kind, quality=95, compress_level=1)
    return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"
