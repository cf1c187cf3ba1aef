from __future__ import annotations
import re
from typing import NamedTuple
_VERSION = re.compile(
    r"v?(?:(?P<epoch>\d+)!)?(?P<release>\d+(?:\.\d+)*)"
    r"(?:[-_.]?(?P<phase>alpha|a|beta|b|preview|pre|c|rc)[-_.]?(?P<pre>\d*))?"
    r"(?:-(?P<bare_post>\d+)|[-_.]?(?:post|rev|r)[-_.]?(?P<post>\d*))?"
    r"(?:[-_.]?dev[-_.]?(?P<dev>\d*))?"
    r"(?:\+(?P<local>[a-z0-9]+(?:[-_.][a-z0-9]+)*))?",
    re.ASCII,
)
_CLAUSE = re.compile(r"\s*(===|~=|==|!=|<=|>=|<|>|)\s*([^\s<>=~]+)\s*")
class Version(NamedTuple):
    epoch: int
    release: tuple[int, ...]
    pre: tuple[str, int] | None
    post: int | None
    dev: int | None
    local: str
    def base(self) -> tuple[int, tuple[int, ...]]:
        release = self.release
        while release and not release[-1]:
            release = release[:-1]
        return self.epoch, release
    def order(self) -> tuple[object, ...]:
        dev_only = self.post is None and self.dev is not None
        pre = self.pre or (("", 0) if dev_only else ("z", 0))
        return (self.base(), pre, -1 if self.post is None else self.post, (self.dev is None, self.dev or 0))
    def __str__(self) -> str:
        text = (f"{self.epoch}!" if self.epoch else "") + ".".join(map(str, self.release))
        text += f"{self.pre[0]}{self.pre[1]}" if self.pre else ""
        text += "" if self.post is None else f".post{self.post}"
        text += "" if self.dev is None else f".dev{self.dev}"
        return f"{text}+{self.local}" if self.local else text
def parse(text: str) -> Version:
    found = _VERSION.fullmatch(text.strip().lower())
    if not found:
        raise ValueError(f"'{text}' is not a PEP 440 version")
    phase, post, dev = found["phase"], found["bare_post"] or found["post"], found["dev"]
    local = re.split(r"[-_.]", found["local"] or "")
    return Version(
        int(found["epoch"] or 0),
        tuple(map(int, found["release"].split("."))),
        (phase[0] if phase[0] in "ab" else "rc", int(found["pre"] or 0)) if phase else None,
        None if post is None else int(post or 0),
        None if dev is None else int(dev or 0),
        ".".join(str(int(part)) if part.isdigit() else part for part in local),
    )
def clauses(specifier: str) -> list[tuple[str, str]]:
    found = [_CLAUSE.fullmatch(clause) for clause in specifier.split(",")]
    if not all(found):
        raise ValueError(f"'{specifier}' is not a version range")
    return [(clause[1] or "==", clause[2]) for clause in found if clause]
def satisfies(version: str, specifier: str) -> bool:
    verdicts = [_holds(version, operator, bound) for operator, bound in clauses(specifier)]
    return all(verdicts)
def split_condition(text: str) -> tuple[str, str]:
    name = re.split(r"[^\w.-]", text.strip())[0]
    return name, text.strip()[len(name) :].strip()
def _holds(text: str, operator: str, bound: str) -> bool:
    if operator == "===":
        return text.lower() == bound.lower()
    version = parse(text)
    if operator in ("==", "!="):
        return _equal(version, bound) == (operator == "==")
    limit = parse(bound)
    if operator == "~=":
        if len(limit.release) < 2:
            raise ValueError(f"'~={bound}' needs at least two numbers")
        return version.order() >= limit.order() and _starts(version, limit.epoch, limit.release[:-1])
    if operator == "<":
        first = limit if limit.pre or limit.dev is not None else limit._replace(dev=0)
        return version.order() < first.order()
    if operator == ">":
        is_its_post = limit.post is None and version._replace(post=None, dev=None).order() == limit.order()
        return version.order() > limit.order() and not is_its_post
    return version.order() <= limit.order() if operator == "<=" else version.order() >= limit.order()
def _equal(version: Version, bound: str) -> bool:
    if bound.endswith(".*"):
        prefix = parse(bound[:-2])
        return _starts(version, prefix.epoch, prefix.release)
    other = parse(bound)
    return version.order() == other.order() and other.local in ("", version.local)
def _starts(version: Version, epoch: int, prefix: tuple[int, ...]) -> bool:
    return version.epoch == epoch and (version.release + (0,) * len(prefix))[: len(prefix)] == prefix
