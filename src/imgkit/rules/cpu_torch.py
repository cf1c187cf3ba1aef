"""An image for an accelerator has the CPU build of torch."""

from collections.abc import Iterator

from imgkit.facts.overview import Overview
from imgkit.rules.rule import Rule
from imgkit.util.findings import Finding


def judge(image: Overview, _: None) -> Iterator[Finding]:
    torch, platform = image.stack.torch, image.stack.platform
    if torch and torch.platform == "cpu" and platform != "cpu" and platform in image.known:
        yield RULE.note("torch", f"is the CPU build, in an image for {platform}")


RULE = Rule("cpu-torch", judge)
