"""Where lines end, in files and on pipes."""

import io

import pytest

from study.lines import HEAD_BYTES, LONGEST_LINE, decoded_lines


class Pipe(io.RawIOBase):
    """Each read gets one write."""

    def __init__(self, writes):
        self.writes = list(writes)

    def readable(self):
        return True

    def readinto(self, buffer):
        content = self.writes.pop(0) if self.writes else b""
        buffer[: len(content)] = content
        return len(content)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a b\rc d\re f\r", ["a b", "c d", "e f"]),
        ("a b\rc d\re f\r\n", ["a b", "c d", "e f"]),
        ("a b\r\r", ["a b", ""]),
        ("\r\r\r", ["", "", ""]),
        ("a\rb\nc\r\n", ["a\rb", "c"]),
        ("a\rb\rc\rd\ne", ["a\rb\rc\rd", "e"]),
    ],
)
def test_how_the_bytes_arrive_does_not_matter(text, lines):
    for split in range(1, len(text) + 1):
        pipe = Pipe(filter(None, (text[:split].encode(), text[split:].encode())))
        assert list(decoded_lines(io.BufferedReader(pipe), "input")) == lines


@pytest.mark.parametrize("end", ["\r", "\n", "\r\n"])
def test_long_lines(end):
    def read(*lines):
        return list(decoded_lines(io.BufferedReader(io.BytesIO(end.join(lines).encode())), "input"))

    for length in (HEAD_BYTES - 1, HEAD_BYTES, LONGEST_LINE):
        assert [*map(len, read("a" * length, "b", "c"))] == [length, 1, 1]
    with pytest.raises(ValueError, match="input:2: the line is longer"):
        read("a", "b" * 2 * LONGEST_LINE, "c")
