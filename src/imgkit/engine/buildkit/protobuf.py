"""The little of protobuf that BuildKit's messages need. Fields are known by their numbers."""

from collections.abc import Iterator, Mapping, Sequence

Value = int | str | bytes | Mapping[str, str] | Sequence[str]


def encode(fields: Mapping[int, Value]) -> bytes:
    """A message within a message is given as its bytes."""
    return b"".join(_field(number, value) for number, value in fields.items())


def _field(number: int, value: Value) -> bytes:
    if isinstance(value, int):
        return _write_varint(number << 3) + _write_varint(value)
    if isinstance(value, str | bytes):
        data = value.encode() if isinstance(value, str) else value
        return _write_varint(number << 3 | 2) + _write_varint(len(data)) + data
    items = [encode({1: key, 2: item}) for key, item in value.items()] if isinstance(value, Mapping) else value
    return b"".join(_field(number, item) for item in items)


def _write_varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _write_varint(value >> 7)


class Message:
    """Raises ValueError for bytes that are not a message. A field that is absent reads as empty or zero."""

    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[bytes]] = {}
        try:
            for number, value in _fields(data):
                self._fields.setdefault(number, []).append(value)
        except IndexError:
            raise ValueError("the message ends too soon") from None

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def data(self, number: int) -> bytes:
        return self._fields.get(number, [b""])[-1]

    def text(self, number: int) -> str:
        return self.data(number).decode(errors="replace")

    def integer(self, number: int) -> int:
        return _read_varint(self.data(number) or b"\0", 0)[0]

    def messages(self, number: int) -> list["Message"]:
        return [Message(data) for data in self._fields.get(number, ())]

    def mapping(self, number: int) -> dict[str, str]:
        return {entry.text(1): entry.text(2) for entry in self.messages(number)}


def _fields(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        if tag & 7 == 0:
            size = _read_varint(data, at)[1] - at
        elif tag & 7 == 2:
            size, at = _read_varint(data, at)
        else:
            size = 8 if tag & 7 == 1 else 4
        yield tag >> 3, data[at : at + size]
        at += size


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return value, at
    raise ValueError("not a varint")
