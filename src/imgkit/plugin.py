"""What another package imports to add a kind. These names keep working, as those of `imgkit.api` do."""

from imgkit.checks.check import Scope, Test
from imgkit.config.decoding import InvalidError, Text, key
from imgkit.config.embedded import RecipeFile, RecipeTree
from imgkit.config.values import AbsolutePath
from imgkit.facts.comparison import Comparison, compare_version
from imgkit.facts.overview import Overview
from imgkit.facts.request import Answer, Command, Question, Request, read, run
from imgkit.guest.probe.view import View
from imgkit.rules.rule import Rule
from imgkit.steps.action import Action, Entry, Output, Packages
from imgkit.steps.quoting import word
from imgkit.steps.shell import embed, record
from imgkit.util.findings import Finding
from imgkit.vendors import Platform, Platforms

__all__ = [
    "AbsolutePath",
    "Action",
    "Answer",
    "Command",
    "Comparison",
    "Entry",
    "Finding",
    "InvalidError",
    "Output",
    "Overview",
    "Packages",
    "Platform",
    "Platforms",
    "Question",
    "RecipeFile",
    "RecipeTree",
    "Request",
    "Rule",
    "Scope",
    "Test",
    "Text",
    "View",
    "compare_version",
    "embed",
    "key",
    "read",
    "record",
    "run",
    "word",
]
