import numpy as np
import pytest

from endorank.campaign.status import trend


@pytest.mark.parametrize(
    ("pairs", "gained", "lost", "verdict"),
    [
        (80, 1, 0, "cannot tell"),
        (80, 6, 5, "cannot tell"),
        (80, 10, 1, "still seem to help"),
        (80, 1, 10, "no longer"),
        (2000, 30, 30, "no longer"),
    ],
)
def test_more_answers_help_only_if_the_gain_is_beyond_chance(pairs, gained, lost, verdict):
    before, latest = np.ones((2, pairs), bool)
    before[:gained] = False
    latest[pairs - lost :] = False
    assert verdict in trend(before, latest)
