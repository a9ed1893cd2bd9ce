"""What the chat's server knows of one browser tab, where a restart may overtake an answer."""

from dataclasses import dataclass, field

from vda.inference.conversation import Conversation


@dataclass(eq=False)
class Slot:
    """For one dialog, which begins with its first turn."""

    talk: Conversation | None = None


@dataclass
class Tab:
    """A restart takes a new slot, so work that is under way can change only the old dialog."""

    has_picture: bool
    current: Slot = field(default_factory=Slot)
    last_used: Slot | None = None

    def use(self) -> Slot:
        self.last_used = self.current
        return self.current

    def restart(self) -> None:
        self.current = Slot()
