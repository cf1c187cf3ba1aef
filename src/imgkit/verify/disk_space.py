"""A check that fails for want of disk space says nothing of the image, so it must leave no verdict."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from imgkit.engine.connection import FULL_ADVICE
from imgkit.engine.container import Container
from imgkit.facts.request import Answer
from imgkit.util import limits
from imgkit.util.errors import EngineError
from imgkit.util.files import says_full
from imgkit.util.text import brief

if TYPE_CHECKING:
    from imgkit.verify.report import Result


def refuse_full_disk(container: Container) -> None:
    """On a full disk the engine loses what a container prints. Ask before its removal, which makes room again."""
    try:
        container.put({"/.imgkit-room": bytes(limits.MIB)})
    except EngineError as error:
        if says_full(error.cause):
            cause = "the checks have no verdict, since their container has no space left on its disk"
            raise EngineError(cause, advice=FULL_ADVICE) from None


def refuse_if_failed(container: Container, answers: Iterable[Answer[Any]]) -> None:
    if any(each.error or each.exit for each in answers):
        refuse_full_disk(container)


def refuse_lack_of_room(results: Sequence["Result"]) -> None:
    """For a check that has removed what it wrote. A failure of any other cause is a verdict all the same."""
    failed = [result for result in results if result.status == "failed"]
    if failed and all(said := [_complaint(result) for result in failed]):
        raise EngineError(
            f"'{failed[0].name}' has no verdict, since it ran out of space: {brief(said[0])}",
            advice="Free some on the engine's disk. If the check writes to /dev/shm, raise the platform's `shm_size`.",
        )


def _complaint(result: "Result") -> str:
    texts = (result.output, result.detail, *(each.observed for each in result.misses))
    return next((line for text in texts for line in text.splitlines() if says_full(line)), "")
