"""Whether a video's header names its colour matrix. OpenCV obeys the name, but does not report it."""

import re

import numpy as np

_UNSPECIFIED = 2


def _to_rgb(red: float, blue: float) -> np.ndarray:
    """From Y, Cb and Cr, given the weights of red and blue in Y."""
    luma = np.array([red, 1 - red - blue, blue])
    return np.linalg.inv([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])


REREAD_AS_BT709 = _to_rgb(0.2126, 0.0722) @ np.linalg.inv(_to_rgb(0.299, 0.114))


def names_matrix(codec: str, header: bytes) -> bool:
    """`header` is the start of the bare stream. Codecs other than these three fix their own matrix."""
    if codec == "mpg2":
        return bool(re.search(rb"\x00\x00\x01\xb5[\x21\x23\x25\x27\x29\x2b]..[^\x02]", header, re.DOTALL))
    if codec not in ("h264", "hevc"):
        return True
    start, skip_to_usability = (rb"[\x27\x47\x67]", _h264) if codec == "h264" else (rb"\x42\x01", _hevc)
    found = re.search(rb"\x00\x00\x01" + start + rb"(.{1,4096})", header, re.DOTALL)
    bits = _Bits(found[1].replace(b"\x00\x00\x03", b"\x00\x00") if found else b"")
    try:
        skip_to_usability(bits)
        if not bits.take():
            return False
        if bits.take() and bits.take(8) == 255:  # aspect ratio
            bits.take(32)
        if bits.take():  # overscan
            bits.take()
        return bool(bits.take() and bits.take(5) & 1 and bits.take(24) & 255 != _UNSPECIFIED)
    except EOFError:
        return False


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def take(self, count: int = 1) -> int:
        self._left -= count
        if self._left < 0:
            raise EOFError
        return (self._value >> self._left) & ((1 << count) - 1)

    def number(self) -> int:
        """Exp-Golomb."""
        zeros = 0
        while not self.take():
            zeros += 1
        return (1 << zeros) - 1 + self.take(zeros)

    def skip_numbers(self, count: int) -> None:
        for _ in range(count):
            self.number()


def _h264(bits: _Bits) -> None:
    """The sequence parameter set up to its usability information: H.264, 7.3.2.1.1."""
    profile = bits.take(24) >> 16
    bits.number()
    if profile not in (66, 77, 88):
        if full_chroma := bits.number() == 3:
            bits.take()
        bits.skip_numbers(2)
        for matrix in range((12 if full_chroma else 8) if bits.take(2) & 1 else 0):
            scale = 8
            for _ in range((16 if matrix < 6 else 64) if bits.take() else 0):
                step = bits.number()
                if not (scale := (scale + ((step + 1) // 2 if step % 2 else -step // 2)) % 256):
                    break
    bits.number()
    if (order_type := bits.number()) == 0:
        bits.number()
    elif order_type == 1:
        bits.take()
        bits.skip_numbers(2)
        bits.skip_numbers(bits.number())
    bits.number()
    bits.take()
    bits.skip_numbers(2)  # size
    bits.take(1 if bits.take() else 2)  # interlacing
    bits.skip_numbers(4 * bits.take())  # cropping


def _hevc(bits: _Bits) -> None:
    """The sequence parameter set up to its usability information: H.265, 7.3.2.2.1."""
    layers = bits.take(8) >> 1 & 7
    bits.take(96)  # profile and level
    present = [bits.take(2) for _ in range(8 if layers else 0)][:layers]
    bits.take(sum(88 * (flags >> 1) + 8 * (flags & 1) for flags in present))
    bits.number()
    bits.take(bits.number() == 3)
    bits.skip_numbers(2)  # size
    bits.skip_numbers(4 * bits.take() + 2)  # cropping, depth
    order_bits = bits.number() + 4
    bits.skip_numbers(3 * (1 + layers * bits.take()) + 6)
    if bits.take() and bits.take():  # scaling lists
        for size in [0] * 6 + [1] * 6 + [2] * 6 + [3] * 2:
            bits.skip_numbers((16, 64, 65, 65)[size] if bits.take() else 1)
    if bits.take(3) & 1:  # PCM
        bits.take(8)
        bits.skip_numbers(2)
        bits.take()
    pictures = 0
    for index in range(bits.number()):  # short-term reference sets
        if index and bits.take():
            bits.take()
            bits.number()
            pictures = sum(bits.take() or bits.take() for _ in range(pictures + 1))
        else:
            for _ in range(pictures := bits.number() + bits.number()):
                bits.number()
                bits.take()
    if bits.take():  # long-term references
        bits.take(bits.number() * (order_bits + 1))
    bits.take(2)
