"""Frames on their way into the pool."""

import numpy as np
import pytest

from endorank import errors
from endorank.datasets.entry import Split
from endorank.experiments import synthetic
from endorank.labelling.messages import Outcome, PoolImage
from support.pictures import captures, picture
from support.raters import fill_pool
from support.servers import eventually


def test_an_import_says_what_became_of_each_image(any_service):
    noisy = synthetic.mucosa(1, 0) + np.random.default_rng(0).normal(0, 3, (1, 1, 3))
    images = [picture(0), picture(0), synthetic.jpeg(noisy.clip(0, 255).astype(np.uint8))]
    images += [synthetic.jpeg(synthetic.red_out(0)), b"junk", picture(1), picture(2)]

    def outcomes():
        sent = [PoolImage(image=image, patient_id="p") for image in images]
        return [result.outcome for result in any_service.admin.import_frames(sent, max_per_patient=2)]

    unwanted = ["already_there", "near_duplicate", "not_assessable", "rejected"]
    assert outcomes() == ["added", *unwanted, "added", "over_patient_cap"]
    assert outcomes() == ["already_there", *unwanted, "already_there", "over_patient_cap"]
    assert len(list(any_service.platform.objects.names("v1/frames/"))) == 2


def test_a_patient_keeps_one_split_and_a_pool_one_kind_of_image(service, drawn_data):
    fill_pool(service.admin, drawn_data)
    pool = service.admin.campaign().pool
    assert (pool.patients, pool.training, pool.validation + pool.test) == (30, 84, 36)

    moved = PoolImage(image=picture(900), patient_id="synthetic-0", split=Split.TEST)
    assert "training split for good" in next(service.admin.import_frames([moved])).error
    with pytest.raises(errors.InvalidInput, match="cannot mix"):
        next(service.admin.import_frames([moved], plain_images=True))


def test_a_stored_study_is_thinned_into_the_pool(service):
    study = service.admin.stream_study("study", captures(12), patient_id="p")
    results = service.admin.import_study("study", max_per_patient=3)
    assert [result.key for result in results] == [study.curve.frames[index].key for index in (2, 6, 10)]
    assert {result.outcome for result in results} == {Outcome.ADDED}


def test_frames_that_a_failed_import_stored_do_not_stay(service, monkeypatch):
    monkeypatch.setattr(service.platform.pool, "add", None)
    with pytest.raises(errors.EndorankError, match="internal"):
        next(service.admin.import_frames([PoolImage(image=picture(0), patient_id="p")]))
    assert list(service.platform.objects.names("v1/frames/"))
    eventually(lambda: not list(service.platform.objects.names("v1/frames/")))
