"""What another package imports to add a check or a rule. These names keep working, as those of `imgkit.api` do."""

from imgkit.base.findings import Finding
from imgkit.checks.check import Scope, Test
from imgkit.config.shape import InvalidError, key
from imgkit.facts.asking import Answer, Command, Question, Request, read, run
from imgkit.facts.comparison import Comparison, compare_version
from imgkit.facts.overview import Overview
from imgkit.guest.probe.view import View
from imgkit.platforms import Platform, Platforms
from imgkit.rules.rule import Rule

__all__ = [
    "Answer",
    "Command",
    "Comparison",
    "Finding",
    "InvalidError",
    "Overview",
    "Platform",
    "Platforms",
    "Question",
    "Request",
    "Rule",
    "Scope",
    "Test",
    "View",
    "compare_version",
    "key",
    "read",
    "run",
]
