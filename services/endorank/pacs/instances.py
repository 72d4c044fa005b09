"""A study's DICOM objects: those in the spool, and those of which only the ledger still knows."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from endorank.errors import NotReady
from endorank.frames.capture import Capture
from endorank.frames.masks import Mask
from endorank.media.reader import Reader
from endorank.media.sources import Source, identify, naming
from endorank.pacs.records import Instance, SentFrame
from endorank.pacs.settings import PacsSettings

MAX_KEPT_BYTES = 64 * 2**20  # of cleaned stills; any more are read a second time
_UNNUMBERED = 0  # a capture needs an index, and gets its real one when the study is put in order


class Instances:
    """A study's objects by their UIDs. A spooled file replaces what was known under its UID."""

    def __init__(
        self,
        earlier: Iterable[Instance],
        files: Iterable[Path],
        settings: PacsSettings,
        service_masks: tuple[Mask, ...],
    ) -> None:
        self.spooled: dict[str, Source] = {}  # those that have something to send
        self._known = {one.header.uid: one for one in earlier}
        self._reader = Reader(settings.fps, cache(lambda device: settings.masks_for(device, service_masks)))
        self._kept: dict[str, list[Capture]] = {}  # stills that were read ahead
        self._kept_bytes = 0
        for file in files:
            self._admit(file)

    def __getitem__(self, uid: str) -> Instance:
        return self._known[uid]

    def used(self) -> list[Instance]:
        """Those that are part of the curve."""
        return [one for one in self._known.values() if self._is_used(one)]

    def unused(self) -> list[Instance]:
        """Paperwork, and images of other organs."""
        return [one for one in self._known.values() if not self._is_used(one)]

    def captures(self, uid: str) -> Iterable[Capture]:
        """An object's frames, timed from its own start and not yet numbered."""
        if uid not in self.spooled:  # its file is gone, but the service has its frames
            return map(_by_key, self._known[uid].frames)
        return self._kept.get(uid) or self._read(uid, self.spooled[uid])

    def _is_used(self, instance: Instance) -> bool:
        return instance.header.uid in self.spooled or bool(instance.frames)

    def _admit(self, file: Path) -> None:
        """Take note of a spooled file. A truncated one stops the study here, before any of it is sent."""
        with naming(file):
            source = identify(file)
            header = source.header
            if header is None:
                raise NotReady("a file in the spool cannot be read")
            is_video = not header.skipped and source.is_video()
        masks = [mask.model_dump() for mask in self._reader.masks(header.device)]
        self._known[header.uid] = Instance(
            header=header, reader_settings=json.dumps([self._reader.fps, masks]), frames=[], withheld=0
        )
        if header.skipped:
            return
        if is_video or self._read_ahead(header.uid, source):
            self.spooled[header.uid] = source

    def _read_ahead(self, uid: str, source: Source) -> bool:
        """Read a file of stills, and keep them if there is room. Returns whether any is to be sent.

        That must be known before sending begins, since paperwork alone must not make a new revision.
        """
        captures = []
        for capture in self._read(uid, source):
            self._kept_bytes += len(capture.image or b"")
            if self._kept_bytes > MAX_KEPT_BYTES:
                return True
            captures.append(capture)
        self._kept[uid] = captures
        return bool(captures)

    def _read(self, uid: str, source: Source) -> Iterator[Capture]:
        """Yield a file's captures. Once it is read to the end, its instance lists the frames."""
        sent = []
        withheld = 0
        for reading in self._reader.read([source]):
            reading.check_file_is_whole()
            if reading.is_withheld:
                withheld += 1
            if reading.is_paperwork:
                continue
            key = reading.frame.key if reading.frame and not reading.is_withheld else None
            sent.append(SentFrame(key=key, number=reading.origin.number, seconds=reading.origin.seconds))
            yield reading.capture(_UNNUMBERED, reading.origin.seconds)
        self._known[uid] = self._known[uid].changed(frames=sent, withheld=withheld)


def _by_key(frame: SentFrame) -> Capture:
    """A capture that names a frame which was sent before."""
    if frame.key is None:
        return Capture(index=_UNNUMBERED, time_seconds=frame.seconds, withheld=True)
    return Capture(index=_UNNUMBERED, time_seconds=frame.seconds, key=frame.key)
