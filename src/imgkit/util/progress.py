"""Progress callbacks for long-running work. This base class prints nothing; `imgkit.cli` has two that do."""


class Progress:
    def step(self, target: str, text: str) -> None:
        """`target` has moved on to `text`."""

    def output(self, target: str, text: str) -> None:
        """Whole lines that the current step printed."""

    def note(self, text: str) -> None:
        """Something that the user should know, and that stops nothing."""

    def finish(self, target: str, text: str, ok: bool) -> None:
        """`target` is done."""
