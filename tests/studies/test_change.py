"""Before and after."""

import pytest

from endorank.client import Capture
from support.pictures import picture


def stills(*severities):
    return [Capture(index=at, image=picture(at, severity)) for at, severity in enumerate(severities)]


def video(*severities):
    return [capture.changed(time_seconds=capture.index / 5) for capture in stills(*severities)]


def test_days_decide_which_study_came_first(service):
    service.admin.stream_study("early", stills(0), patient_id="p", day=0)
    service.admin.stream_study("late", stills(3), patient_id="p", day=90)
    change = service.admin.compare("late", "early")
    assert (change.before.info.day, change.after.info.day, change.worst_score_change > 0) == (0, 90, True)
    assert change == service.admin.compare("early", "late")
    said = service.run("studies", "compare", "late", "early").stdout
    assert "Worse: the worst score went from" in said and "From day 0 to day 90" in said


def test_without_days_the_order_is_as_given_and_says_so(service):
    service.admin.stream_study("a", stills(3))
    service.admin.stream_study("b", stills(0))
    said = service.run("studies", "compare", "a", "b").stdout
    assert "Better: " in said and "in the order given" in said
    assert service.admin.compare("a", "a").direction == "unclear"


def test_the_same_frames_as_stills_and_as_video_show_no_change(service):
    severities = [0, 0, 1, 3, 0, 1, 0, 0]
    service.admin.stream_study("video", video(*severities))
    # Video is scored after JPEG, so the stills are its stored pixels.
    pictures = [service.admin.frame_png("video", at) for at in range(len(severities))]
    service.admin.stream_study("stills", [Capture(index=at, image=png) for at, png in enumerate(pictures)])
    service.admin.stream_study("healed", video(*[0] * 8))
    same = service.admin.compare("stills", "video")
    assert same.worst_score_change == pytest.approx(0, abs=1e-4)
    assert (same.direction, same.alike) == ("unclear", False)
    assert service.admin.compare("stills", "healed").direction == "better"


def test_one_misread_frame_and_one_still_do_not_hide_a_real_change(service):
    service.admin.stream_study("before", video(0, 0, 0, 3, 0, 0, 0))
    severe = [*video(*[3] * 7), Capture(index=7, image=picture(7, 2))]
    service.admin.stream_study("after", severe)
    service.admin.stream_study("stills", stills(2))
    assert service.admin.compare("before", "after").direction == "worse"
    assert "cannot show whether" in service.run("studies", "compare", "before", "stills").stdout
