"""The proof that a device run saw a device. An engine may accept a request for one and attach nothing."""

from imgkit.facts.request import Answer, Command, Request
from imgkit.vendors import Platform, hardware

# Prints each pattern that matches nothing. IFS is empty, so that a pattern expands and is not split.
_UNSEEN = """IFS=; for pattern; do
    for path in $pattern; do [ -e "$path" ] && continue 2; done; echo "$pattern"
done"""


def request(platform: Platform) -> Request[None] | None:
    """For the container in which the device checks run. None where the platform has no device files."""
    patterns = hardware.expected_devices(platform.run)
    return Request(Command(("sh", "-c", _UNSEEN, "sh", *patterns))) if patterns else None


def lack(answer: Answer[None]) -> str:
    if answer.error or answer.exit:
        return f"the container could not look for its devices: {answer.error or answer.stderr.strip()}"
    if unseen := answer.stdout.split():
        return (
            f"the host has the hardware, but the engine gave the container no {', '.join(unseen)}; "
            "set up the vendor's container toolkit, which on Podman means a CDI specification"
        )
    return ""
