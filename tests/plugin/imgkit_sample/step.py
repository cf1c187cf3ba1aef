from dataclasses import dataclass

from imgkit.plugin import AbsolutePath, Action, Entry, InvalidError, Output, Text, embed, key, record


@dataclass(frozen=True, kw_only=True)
class Motd(Action):
    """Write the message of the day."""

    kind = "motd"
    shorthand = "text"
    text: Text = key("The message.")
    to: AbsolutePath = key("Its file.", "/etc/motd")

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise InvalidError("the message is empty", at="text")

    @property
    def title(self) -> str:
        return f"motd {self.to}"

    @property
    def asserts(self) -> tuple[Entry, ...]:
        return (self.entry(self.to),)

    def render(self, out: Output) -> None:
        out.run(embed(self.to, self.text.encode()), record(self.entry(self.to), files=[self.to]))
