"""Simulated raters, who recognise a frame by its pixels and answer from its grade."""

from endorank.campaign.messages import Stage
from endorank.datasets.listing import list_entries
from endorank.fitting.pairs import verdict_from
from endorank.frames.cleaning import clean
from endorank.labelling.messages import Answer, Kind, PoolImage, Verdict
from support.servers import eventually


def fill_pool(client, data):
    """Imports a data set without its grades, and returns those by frame key."""
    entries = list_entries(data)
    images = (PoolImage(image=entry.path.read_bytes(), patient_id=entry.patient_id) for entry in entries)
    return {
        result.key: entry.grade for entry, result in zip(entries, client.import_frames(images), strict=True)
    }


def keys_of(question):
    return [clean(image).key for image in question.images]


def true_answer(question, grades):
    shown = [grades[key] for key in keys_of(question)]
    if len(shown) == 1:
        return Answer(verdict=Verdict.GRADED, grade=str(shown[0]), seconds=3)
    return Answer(verdict=verdict_from(*(grade.value for grade in shown)), seconds=2)


def answer_all(client, grades):
    """Returns the ids of the questions answered."""
    answered = []
    for kind in Kind:
        while questions := client.lease(kind, 4).questions:
            for question in questions:
                client.answer(question.id, true_answer(question, grades))
                answered.append(question.id)
    return answered


def trained(client, **options):
    number = client.next_round(**options).rounds[-1].number
    eventually(lambda: client.campaign().rounds[number].stage is not Stage.TRAINING, 240)
    return client.campaign().rounds[number]
