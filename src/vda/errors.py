"""The errors that reach users as one message, with no traceback."""


class VdaError(Exception):
    """A failure that the message explains."""

    exit_status = 1


class InputError(VdaError):
    """Bad input. Each problem names the file, the place and how to fix it."""

    exit_status = 2

    def __init__(self, *problems: str) -> None:
        self.problems = problems
        others = len(problems) - 1
        super().__init__(problems[0] + (f" (Further problems: {others:,}.)" if others else ""))
