"""Splits a shell script into its simple commands."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

_OPENS, _CLOSES = ("if", "for", "while", "until", "case", "{"), ("fi", "done", "esac", "}")
_LEADS = ("then", "else", "elif", "do", "!", "time", "if", "while", "until", "{")
_OVER_INPUT = re.compile(r"(?!.*(\.d/|\.sh\b|hook|plugin))(for \w+ in .*(\*|\$@)|while (IFS=\S* )?read )")


class Step(NamedTuple):
    """`depth` counts the blocks around it. `before` and `after` are the operators beside it, such as && or ;.

    A loop goes on until a step that `is_awaited` succeeds. One that `is_for_each` file or line has no other
    block around it than such a loop.
    """

    words: list[str]
    depth: int
    before: str
    after: str
    is_awaited: bool = False
    is_for_each: bool = False


def uncommented(text: str) -> str:
    quoted_or_comment = r"""(?m)(\\.|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')|(?:^|[ \t])#.*$"""
    return re.sub(quoted_or_comment, lambda found: found[1] or "", text).replace("\\\n", " ")


def steps_of(text: str) -> list[Step]:
    """Its simple commands, without redirections. None at all where it cannot be read."""
    text = re.sub(r"\b\d(?=[<>])", "", uncommented(text))
    text = re.sub(r"(?ms)<<-? *['\"]?(\w+)['\"]?([^\n]*)\n.*?^\s*\1$", r"\2", text)
    text = re.sub(r"(?<=\w=)\([^()]*\)", "$array", text)
    for _ in range(3):  # from the innermost
        text = re.sub(r"\$\(\([^()]*\)\)|\$\([^()]*\)|`[^`\n]*`|\$\{[^{}\n]*[ ;&|][^{}\n]*\}", "$output", text)
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.commenters, lexer.whitespace_split = " \t", "", True
    try:
        tokens = iter([*lexer, "\n"])
    except ValueError:
        return []
    steps, depth, brackets, before = [], 0, 0, ""
    words: list[str] = []
    blocks: list[bool] = []
    for token in tokens:
        if not token or token.strip(";&|()<>\n"):
            words.append(token)
            continue
        if re.fullmatch(r"&?[<>]+[&|]?", token):
            next(tokens, "")
            continue
        operator = token.replace("\n", "") or "\n"
        is_awaited = words[:1] == ["until"] or words[:2] == ["while", "!"]
        while words and words[0] in _OPENS + _CLOSES + _LEADS:
            depth += (words[0] in _OPENS) - (words[0] in _CLOSES)
            blocks = blocks[:-1] if words[0] in _CLOSES else blocks
            blocks += [bool(_OVER_INPUT.match(" ".join(words)))] * (words[0] in _OPENS)
            words = words[1:] if words[0] in _LEADS else []
        depth += words[:1] == ["function"] and "{" in words
        is_pattern = operator.startswith(")") and not brackets
        if words and not is_pattern:
            is_awaited, is_for_each = is_awaited and operator in (";", "\n"), blocks == [True] * max(depth, 1)
            steps.append(Step(words, depth + brackets, before, operator, is_awaited, is_for_each))
        brackets = max(brackets + operator.count("(") - operator.count(")"), 0)
        before, words = operator, []
    return steps
