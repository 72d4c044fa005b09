"""Importing answers from files."""

import pytest

from endorank.labelling.messages import Answer, AnswerRecord, PoolImage
from support.pictures import picture


@pytest.fixture
def keys(service):
    images = [PoolImage(image=picture(at), patient_id="p", split="training") for at in range(3)]
    return sorted(result.key for result in service.admin.import_frames(images))


@pytest.fixture
def load(service, keys, tmp_path):
    """Imports a file of answers about one pair."""

    def load(name, *answers, right=1, options=(), status=0):
        rows = "".join(f"{keys[0]},{keys[right]},{answer}\n" for answer in answers)
        (tmp_path / name).write_text(f"left,right,answer\n{rows}")
        return service.run("answers", "import", tmp_path / name, *options, status=status)

    return load


def labels(service):
    return [pair.label for pair in service.platform.answers.training_pairs()]


def test_each_row_counts_and_a_file_counts_once(service, load):
    for added in (5, 0):
        assert f"Added {added} " in load("a.csv", *["left_worse"] * 4, "right_worse").stdout
        assert labels(service) == [0.8]


def test_a_corrected_file_replaces_its_own_answers_and_no_others(service, keys, load):
    load("a.csv", "left_worse")
    assert "Took back 1" in load("a.csv", "right_worse").stdout
    assert labels(service) == [0]

    of_no_file = AnswerRecord(left=keys[0], right=keys[1], answer=Answer(verdict="same"), rater="rater-1")
    service.admin.import_answers([of_no_file])
    load("b.csv", "right_worse")
    load("a.csv", "left_worse")
    assert sorted(one.answer.verdict for one in service.admin.export_answers()) == [
        "left_worse",
        "right_worse",
        "same",
    ]


def test_another_file_under_an_old_name_replaces_nothing_unasked(service, load):
    load("answers.csv", "left_worse")
    assert "rename this one" in load("answers.csv", "same", right=2, status=1).stderr
    assert labels(service) == [1]
    load("answers.csv", "same", right=2, options=["--force"])
    assert labels(service) == [0.5]


def test_a_file_that_moves_can_be_named_and_an_export_adds_nothing(service, load, tmp_path):
    load("a.csv", "left_worse", options=["--source", "reader A"])
    load("a (corrected).csv", "right_worse", "right_worse", options=["--source", "reader A"])
    service.run("answers", "export", tmp_path / "export.csv")
    assert "Added 0 answers; 2 were there" in service.run("answers", "import", tmp_path / "export.csv").stdout
    assert labels(service) == [0]


def test_a_copy_or_an_edited_export_is_not_counted_beside_the_original_unasked(service, load, tmp_path):
    load("a.csv", *["left_worse"] * 3)
    assert "would count twice" in load("copy.csv", *["left_worse"] * 3, status=1).stderr
    service.run("answers", "export", export := tmp_path / "export.csv")
    export.write_bytes(export.read_bytes().replace(b"left_worse", b"right_worse", 1))
    assert "1 of these answers seem to correct" in service.run("answers", "import", export, status=1).stderr
    assert (labels(service), len(service.admin.export_answers())) == ([1], 3)
