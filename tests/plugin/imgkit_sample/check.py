from dataclasses import dataclass

from imgkit.plugin import Comparison, Test, key, read
from imgkit_sample import facts


@dataclass(frozen=True, kw_only=True)
class SettingsTest(Test[facts.Settings]):
    """A file of NAME=VALUE lines has these values."""

    kind = "settings"
    path: str = key("The file.", "/etc/acme.conf")
    has: dict[str, str] = key("The values.", {})

    def question(self, scope):
        return read(facts.settings, self.path)

    def judge(self, answer, scope):
        seen = answer.facts.values
        return [
            Comparison(name, value, seen.get(name, "unset"), seen.get(name) == value)
            for name, value in self.has.items()
        ]
