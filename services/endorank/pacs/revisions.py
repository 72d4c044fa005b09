"""Score a study as it now stands: the spooled files, and the frames of those that came before.

A PACS never says that a study is whole. So each time that more images come, the study is scored again as a
new revision. That is a study of its own on the service, and the one before it is deleted there.
"""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from itertools import count

from pydicom.uid import generate_uid

from endorank.client import Capture, Client
from endorank.errors import InvalidInput, NotReady
from endorank.media.header import Header, read_tags
from endorank.media.order import Timeline, capture_order
from endorank.media.sources import Source
from endorank.pacs.addressing import patient_tags
from endorank.pacs.instances import Instances
from endorank.pacs.ledger import Ledger
from endorank.pacs.records import PacsStudy, Revision
from endorank.pacs.settings import PacsSettings
from endorank.pacs.spool import Spool
from endorank.studies.marks import region_marks

# Raise it when the same files would be read or summarised differently. Earlier results can then be replaced,
# and no attempt of an earlier release is resumed.
RULES_VERSION = 2


def stored_revisions(client: Client, study: str) -> dict[str, str]:
    """The model of each revision and attempt of a study that the service holds, by its id there."""
    prefix = f"{study}-"
    return {one.study_id: one.model_id for one in client.studies(prefix) if one.study_id.startswith(prefix)}


class Reviser:
    """Brings one study's revision up to date, in one attempt."""

    def __init__(
        self, entry: PacsStudy, settings: PacsSettings, ledger: Ledger, spool: Spool, client: Client
    ) -> None:
        self._entry = entry
        self._settings = settings
        self._ledger = ledger
        self._client = client
        revisions = ledger.revisions(entry.study)
        self._last = revisions[-1] if revisions else None
        earlier = self._last.instances if self._last else []
        self._instances = Instances(earlier, spool.files(entry.study), settings, client.masks())

    def score_if_changed(self) -> Revision | None:
        """The last revision if nothing has changed, else a new one. None if there is nothing to score."""
        if missing := self._ledger.missing(self._entry.study):
            raise NotReady(f"{missing} instances of a pull have not arrived")
        used = self._instances.used()
        if not used:
            return None
        headers, ordered_by = capture_order(instance.header for instance in used)
        patient = self._patient(headers)
        how_each_is_read = sorted((instance.header.uid, instance.reader_settings) for instance in used)
        images_digest = self._ledger.pseudonyms.of(patient, how_each_is_read)

        last = self._last
        is_unchanged = (
            last and last.instances and (last.images, last.rules_version) == (images_digest, RULES_VERSION)
        )
        if last and is_unchanged and self._is_still_valid(last):
            return last
        needs_earlier_frames = len(used) > len(self._instances.spooled)
        if last and needs_earlier_frames:
            self._check_frames_are_stored(last)
        revision = self._score(headers, ordered_by, patient, images_digest)
        self._ledger.save(self._entry.study, revision)
        return revision

    def why_nothing_is_scored(self) -> str:
        reasons = sorted({one.header.skipped for one in self._instances.unused() if one.header.skipped})
        if not reasons:
            return "no picture looks like endoscopy"
        return f"not scored: its images are {' or '.join(reasons)}"

    def drop_all_but(self, revision: Revision | None) -> None:
        """Delete what a revision supersedes, which may be under the wrong patient or lack a mask.

        With no revision, that is what was scored from images that have now been left out.
        """
        had_images = self._last and self._last.instances
        if revision is None and not had_images:
            return
        for study_id in self._stored():
            if revision is None or study_id != revision.study_id:
                self._client.delete_study(study_id)
        if revision is None and self._last:  # so that no later revision counts on those frames
            self._ledger.save(
                self._entry.study, self._last.changed(instances=self._instances.unused(), images="")
            )

    def _check_frames_are_stored(self, last: Revision) -> None:
        """Raise unless the service still has the frames of the last revision whose files are gone."""
        advice = "send or pull the whole study again"
        if last.study_id not in self._stored():
            raise InvalidInput(f"the study was deleted on the platform; {advice}")
        frames = self._client.study(last.study_id).curve.frames
        for frame, origin in zip(frames, last.origins(), strict=False):
            if frame.expired and origin.header.uid not in self._instances.spooled:
                raise InvalidInput(f"the study's earlier frames have expired on the platform; {advice}")

    def _score(self, headers: list[Header], ordered_by: str, patient: str, images_digest: str) -> Revision:
        """Stream the study's frames to the service, and return the revision that results."""
        number = self._last.number + 1 if self._last else 1
        # The id depends on all that is sent, so a second attempt resumes the first and cannot contradict it.
        files = [_digest(source) for source in self._instances.spooled.values()]
        contents = self._ledger.pseudonyms.of(images_digest, files, RULES_VERSION)
        study_id = f"{self._entry.study}-{number}-{contents[:6]}"
        dates = [header.study_date for header in headers if header.study_date]
        day = self._ledger.day(patient, min(dates)) if dates else None

        study = self._client.stream_study(study_id, self._captures(headers), patient_id=patient, day=day)
        curve = study.curve
        if errors := [frame.error for frame in curve.frames if frame.error]:
            raise InvalidInput(
                f"the platform rejected a frame ({errors[0]}); send or pull the whole study again"
            )
        revision = Revision(
            number=number,
            study_id=study_id,
            patient=patient,
            images=images_digest,
            model_id=curve.model_id,
            instances=[self._instances[header.uid] for header in headers] + self._instances.unused(),
            ordered_by=ordered_by,
            fps=self._settings.fps,
            patient_tags=self._patient_tags(),
            created_at=datetime.now(),
            report_uid=generate_uid(None),
            report_series_uid=generate_uid(None),
            picture_uid=generate_uid(None),
            picture_series_uid=generate_uid(None),
            rules_version=RULES_VERSION,
        )
        if marks := region_marks(origin.header for origin in revision.origins()):
            self._client.add_marks(study_id, marks, replace=True)
        return revision

    def _captures(self, headers: list[Header]) -> Iterator[Capture]:
        """The frames of these objects in turn, numbered and timed as one study."""
        timeline = Timeline()
        indices = count()
        for header in headers:
            timeline.next_file()
            for capture in self._instances.captures(header.uid):
                yield capture.changed(index=next(indices), time_seconds=timeline.place(capture.time_seconds))

    def _patient(self, headers: list[Header]) -> str:
        """The pseudonym of the one patient whom the images name. Some may leave out the issuer."""
        ids = {header.patient_id for header in headers}
        issuers = {header.issuer for header in headers if header.issuer}
        if len(ids) > 1 or len(issuers) > 1:
            raise InvalidInput("the study's images name different patients")
        with_issuer = next((header for header in headers if header.issuer), headers[0])
        return self._ledger.pseudonyms.patient(with_issuer)

    def _is_still_valid(self, revision: Revision) -> bool:
        """Whether a revision is still being sent, or else is still on the service and by the served model."""
        is_being_sent = self._settings.destination and not revision.delivered and self._entry.attempts > 1
        if is_being_sent:
            return True
        return self._stored().get(revision.study_id) == self._client.served_model_id()

    def _stored(self) -> dict[str, str]:
        return stored_revisions(self._client, self._entry.study)

    def _patient_tags(self) -> str:
        """The tags that address the results: those of a spooled file, or else the last revision's."""
        if self._last and not self._instances.spooled:
            return self._last.patient_tags
        first = next(iter(self._instances.spooled.values()))
        with first.path.open("rb") as file:
            return patient_tags(read_tags(file))


def _digest(source: Source) -> str:
    with source.path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
