"""Score a study as it now stands: the spooled files, and the frames of those that came before."""

import hashlib
import json
from collections.abc import Iterator
from datetime import datetime
from itertools import count

import numpy as np
from pydicom.uid import generate_uid

from endorank.client import Capture, Client
from endorank.errors import InvalidInput, NotReady
from endorank.frames.cleaning import Frame, clean_pixels
from endorank.frames.decoding import Pixels
from endorank.frames.masks import Mask
from endorank.frames.quality import Flaw
from endorank.media.examinations import naming
from endorank.media.header import Header, read_tags
from endorank.media.mucosa import shows_mucosa
from endorank.media.order import Timeline, capture_order
from endorank.media.sources import Source, identify
from endorank.pacs.addressing import patient_tags
from endorank.pacs.ledger import Ledger
from endorank.pacs.records import Entry, Instance, Revision, SentFrame
from endorank.pacs.settings import PacsSettings
from endorank.pacs.spool import Spool

# Stands in for a video frame that is not endoscopy, so that the curve keeps its gap.
_BLANK = Frame(np.zeros((64, 64, 3), np.uint8), Flaw.DARK)


def outgoing_frame(pixels: Pixels, masks: tuple[Mask, ...]) -> Frame | None:
    """All that the platform sees of a picture."""
    frame = clean_pixels(pixels, masks=masks)
    return frame if shows_mucosa(frame.pixels) else None


def stored_revisions(client: Client, study: str) -> dict[str, str]:
    """The model of each revision and attempt of a study that the service holds, by its id there."""
    prefix = f"{study}-"
    return {one.study_id: one.model_id for one in client.studies(prefix) if one.study_id.startswith(prefix)}


class Reviser:
    def __init__(
        self, entry: Entry, settings: PacsSettings, ledger: Ledger, spool: Spool, client: Client
    ) -> None:
        self._entry, self._settings, self._ledger, self._client = entry, settings, ledger, client
        self._service_masks = client.masks()
        self._last = next(reversed(ledger.revisions(entry.study)), None)
        self._instances = {one.header.uid: one for one in self._last.instances} if self._last else {}
        self._spooled: dict[str, Source] = {}
        for source in map(identify, spool.files(entry.study)):
            with naming(source.path):
                self._admit(source)

    def current(self) -> Revision | None:
        """The last revision if nothing has changed, else a new one. None if nothing is endoscopy."""
        if missing := self._ledger.missing(self._entry.study):
            raise NotReady(f"{missing} instances of a pull have not arrived")
        used = {uid: one for uid, one in self._instances.items() if uid in self._spooled or one.frames}
        if not used:
            return None
        headers, ordered_by = capture_order(one.header for one in used.values())
        if len({h.patient_id for h in headers}) > 1 or len({h.issuer for h in headers} - {""}) > 1:
            raise InvalidInput("the study's images name different patients")
        pseudonyms, last = self._ledger.pseudonyms, self._last
        patient = pseudonyms.patient(max(headers, key=lambda header: header.issuer))
        images = pseudonyms.of(patient, sorted((uid, one.recipe) for uid, one in used.items()))
        if last and last.instances and last.images == images and self._stands(last):
            return last
        if (
            last
            and used.keys() - self._spooled.keys()
            and last.study_id not in stored_revisions(self._client, self._entry.study)
        ):
            raise InvalidInput("the study was deleted on the platform; send or pull the whole study again")

        # The id depends on all that is sent, so a second attempt resumes the first and cannot contradict it.
        number, dates = last.number + 1 if last else 1, [h.study_date for h in headers if h.study_date]
        contents = pseudonyms.of(images, [_digest(source) for source in self._spooled.values()])
        study_id = f"{self._entry.study}-{number}-{contents[:6]}"
        day = self._ledger.day(patient, min(dates)) if dates else None
        curve = self._client.stream_study(
            study_id, self._captures(headers), patient_id=patient, day=day
        ).curve
        if error := next((frame.error for frame in curve.frames if frame.error), None):
            raise InvalidInput(f"the platform rejected a frame ({error}); send or pull the whole study again")
        revision = Revision(
            number=number,
            study_id=study_id,
            patient=patient,
            images=images,
            model_id=curve.model_id,
            instances=[self._instances[header.uid] for header in headers]
            + [one for uid, one in self._instances.items() if uid not in used],
            ordered_by=ordered_by,
            fps=self._settings.fps,
            patient_tags=self._patient_tags(),
            created_at=datetime.now(),
            report_uid=generate_uid(None),
            report_series_uid=generate_uid(None),
            picture_uid=generate_uid(None),
            picture_series_uid=generate_uid(None),
        )
        self._ledger.save(self._entry.study, revision)
        return revision

    def drop_all_but(self, revision: Revision) -> None:
        """What it supersedes may be under the wrong patient, or lack a mask."""
        for study_id in stored_revisions(self._client, self._entry.study).keys() - {revision.study_id}:
            self._client.delete_study(study_id)

    def _admit(self, source: Source) -> None:
        """A truncated file stops the study here, before any of it is sent."""
        if not (header := source.header):
            raise NotReady("a file in the spool cannot be read")
        fps, masks = self._settings.fps, self._masks(header)
        if source.is_video() or any(outgoing_frame(one.pixels, masks) for one in source.pictures(fps)):
            self._spooled[header.uid] = source
        self._instances[header.uid] = Instance(
            header=header,
            recipe=json.dumps([fps, [mask.model_dump() for mask in masks]]),
            frames=[],
            withheld=0 if header.uid in self._spooled else source.expected_count(fps),
        )

    def _stands(self, revision: Revision) -> bool:
        """Whether it is still being sent, or else still on the platform and by the served model."""
        if self._settings.destination and not revision.delivered and self._entry.attempts > 1:
            return True
        return (
            stored_revisions(self._client, self._entry.study).get(revision.study_id)
            == self._client.served_model_id()
        )

    def _masks(self, header: Header) -> tuple[Mask, ...]:
        return self._settings.masks_for(header.device, self._service_masks)

    def _captures(self, headers: list[Header]) -> Iterator[Capture]:
        timeline, indices = Timeline(), count()
        for header in headers:
            timeline.next_file()
            earlier = ((frame, None) for frame in self._instances[header.uid].frames)
            for frame, png in self._read(header) if header.uid in self._spooled else earlier:
                yield Capture(
                    index=next(indices),
                    image=png,
                    key=None if png else frame.key,
                    time_seconds=timeline.place(frame.seconds),
                )

    def _read(self, header: Header) -> Iterator[tuple[SentFrame, bytes]]:
        source, masks = self._spooled[header.uid], self._masks(header)
        sent, withheld = [], 0
        with naming(source.path):
            for picture in source.pictures(self._settings.fps):
                frame = outgoing_frame(picture.pixels, masks)
                withheld += frame is None
                if frame or picture.seconds is not None:
                    frame = frame or _BLANK
                    sent.append(SentFrame(key=frame.key, number=picture.number, seconds=picture.seconds))
                    yield sent[-1], frame.png()
        self._instances[header.uid] = self._instances[header.uid].changed(frames=sent, withheld=withheld)

    def _patient_tags(self) -> str:
        if self._last and not self._spooled:
            return self._last.patient_tags
        with next(iter(self._spooled.values())).path.open("rb") as file:
            return patient_tags(read_tags(file))


def _digest(source: Source) -> str:
    with source.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
