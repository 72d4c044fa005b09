"""A file of answers, for the service."""

from pathlib import Path

from endorank.client import Client
from endorank.frames.cleaning import other_former_key
from endorank.frames.stills import clean_file, read_image
from endorank.ingest.masking import masks_of_files
from endorank.labelling.answer_tables import read_answers
from endorank.labelling.messages import AnswersImported, Kind


def import_answers_file(
    client: Client, file: Path, kind: Kind, *, plain: bool, name: str | None, force: bool
) -> tuple[int, AnswersImported]:
    """Import a table of answers. Returns how many it has, and what became of them.

    The service knows the file by its `name`, or else by its full path, and so can tell a correction of it.
    """
    service_masks = client.masks()
    masks = masks_of_files(service_masks)
    former_keys = {}

    def key_of(image: Path) -> str:
        frame = clean_file(image, plain=plain, masks=masks)
        if former := other_former_key(frame, read_image(image), plain=plain, masks=service_masks):
            former_keys[frame.key] = former
        return frame.key

    records = read_answers(file, kind, key_of)
    source = f"{kind} {name or file.resolve().as_uri()}"
    return len(records), client.import_answers(records, source=source, force=force, former_keys=former_keys)
