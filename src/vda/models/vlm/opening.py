"""Opening a chat model by name. A library is imported only if that kind of model needs it."""

from vda.asking.requests import Responder
from vda.asking.wording import Wording
from vda.models.names import Tiles, function_file, is_served


def open_chat_model(
    name: str,
    wording: Wording,
    tiles: Tiles = "auto",
    revision: str | None = None,
    parallel: int | None = None,
) -> Responder:
    """`tiles` and `revision` are for a model that runs here, and `parallel` for a server."""
    if is_served(name):
        from vda.models.vlm.served import PARALLEL, ServedModel

        return ServedModel(name, wording, parallel or PARALLEL)
    if function_file(name):
        from vda.models.vlm.function import FunctionModel

        return FunctionModel(name, wording)
    from vda.models.vlm.backbone import Backbone
    from vda.models.vlm.local import LocalModel

    return LocalModel(Backbone(name, revision, tiles), wording)
