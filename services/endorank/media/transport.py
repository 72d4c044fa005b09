"""The packets of an MPEG transport stream: ITU-T H.222.0, 2.4.3."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, NamedTuple

from endorank.media.streams import read_at, size_of

PACKET_BYTES = 188
# By container. M2TS puts four bytes before each packet.
SLOT_BYTES = {"TS": PACKET_BYTES, "M2TS": 4 + PACKET_BYTES}

_SYNC_BYTE = 0x47
_NULL_PID = 0x1FFF
_VIDEO_STREAM_IDS = range(0xE0, 0xF0)
_COUNTER_WRAP = 16
_CLOCK_WRAP = 2**33
_MAX_STEP_TICKS = 2 * 90_000  # two seconds, from one frame to the next
_SEARCHED_PACKETS = 20_000  # more than one frame fills
_PACKETS_TO_PROVE_SYNC = 8


@dataclass(frozen=True)
class Packet:
    """One packet of an MPEG transport stream."""

    data: bytes

    @property
    def is_in_sync(self) -> bool:
        return self.data[0] == _SYNC_BYTE

    @property
    def pid(self) -> int:
        return int.from_bytes(self.data[1:3]) & 0x1FFF

    @property
    def counter(self) -> int:
        """The continuity counter, which goes up by one with each packet of a PID that has a payload."""
        return self.data[3] & 0x0F

    @property
    def has_payload(self) -> bool:
        return bool(self.data[3] & 0x10)

    @property
    def has_adaptation_field(self) -> bool:
        return bool(self.data[3] & 0x20)

    @property
    def is_stuffed(self) -> bool:
        """Whether it has filling of any kind, as the last packet of a frame nearly always does."""
        return self.has_adaptation_field or self.data.endswith(b"\xff") or self.pid == _NULL_PID

    @property
    def frame_ticks(self) -> int | None:
        """The decoding time of the video frame that starts in this packet, if one does."""
        starts_unit = self.data[1] & 0x40
        payload_start = 5 + self.data[4] if self.has_adaptation_field else 4
        pes = self.data[payload_start:]
        if not starts_unit or len(pes) < 19 or not pes.startswith(b"\x00\x00\x01"):
            return None
        has_pts = pes[7] & 0x80
        has_dts = pes[7] & 0x40
        if pes[3] not in _VIDEO_STREAM_IDS or not has_pts:
            return None
        return _ticks(pes[14:19] if has_dts else pes[9:14])


class _FrameStart(NamedTuple):
    """Which stream a video frame belongs to, and its decoding time."""

    pid: int
    ticks: int


def last_packet(stream: BinaryIO, container: str) -> Packet:
    """The stream's last whole packet."""
    size = size_of(stream)
    end = size - size % SLOT_BYTES[container]
    return Packet(read_at(stream, end - PACKET_BYTES, PACKET_BYTES))


def continues_at(stream: BinaryIO, container: str, seam: int) -> bool:
    """Whether one recording runs on across this position: its packets, their counter, and its clock."""
    first = seam // SLOT_BYTES[container]  # this packet may lie across the seam

    def before() -> Iterator[Packet]:
        """The nearest first."""
        return _packets(stream, container, reversed(range(max(first - _SEARCHED_PACKETS, 0), first)))

    def after() -> Iterator[Packet]:
        return _packets(stream, container, range(first, first + _SEARCHED_PACKETS))

    opening = list(islice(after(), _PACKETS_TO_PROVE_SYNC))
    if not opening or not all(packet.is_in_sync for packet in opening):
        return False
    last_frame = _first_frame_start(before())
    if last_frame is None:
        return False

    last_counter = _first_counter(before(), last_frame.pid)
    next_counter = _first_counter(after(), last_frame.pid)
    if last_counter is not None and next_counter not in (None, (last_counter + 1) % _COUNTER_WRAP):
        return False

    next_frame = _first_frame_start(after())
    if next_frame is None:  # a last few packets, which are no recording by themselves
        return True
    step = (next_frame.ticks - last_frame.ticks) % _CLOCK_WRAP
    return next_frame.pid == last_frame.pid and 0 < step <= _MAX_STEP_TICKS


def _packets(stream: BinaryIO, container: str, numbers: Iterable[int]) -> Iterator[Packet]:
    """The packets with these numbers, as far as the stream has them."""
    for number in numbers:
        end = (number + 1) * SLOT_BYTES[container]
        data = read_at(stream, end - PACKET_BYTES, PACKET_BYTES)
        if len(data) < PACKET_BYTES:
            return
        yield Packet(data)


def _first_frame_start(packets: Iterable[Packet]) -> _FrameStart | None:
    for packet in packets:
        if packet.frame_ticks is not None:
            return _FrameStart(packet.pid, packet.frame_ticks)
    return None


def _first_counter(packets: Iterable[Packet], pid: int) -> int | None:
    return next((packet.counter for packet in packets if packet.pid == pid and packet.has_payload), None)


def _ticks(stamp: bytes) -> int:
    """A time stamp has runs of 3, 15 and 15 bits, each followed by a marker bit."""
    high = (stamp[0] >> 1) & 0b111
    middle = int.from_bytes(stamp[1:3]) >> 1
    low = int.from_bytes(stamp[3:5]) >> 1
    return (high << 30) | (middle << 15) | low
