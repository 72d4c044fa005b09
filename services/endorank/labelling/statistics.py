"""What the answers have cost, and how well the raters agree."""

from endorank.datasets.entry import Split
from endorank.labelling.answers import Rows, opinions, unordered
from endorank.labelling.messages import LABELS, Agreement, Cost, Share, Verdict


def cost_of(rows: Rows) -> Cost:
    splits = list({unordered(row): row.split for row in rows if row.verdict in LABELS}.values())
    return Cost(
        answers=len(rows),
        training_pairs=splits.count(Split.TRAINING),
        test_pairs=splits.count(Split.TEST),
        grades=sum(row.verdict == Verdict.GRADED for row in rows),
        seconds=sum(row.seconds or 0 for row in rows),
    )


def agreement_of(rows: Rows) -> Agreement:
    """Each later answer about a pair is held against the first."""
    between_raters: list[bool] = []
    with_self: list[bool] = []
    for (first_rater, first_label), *later in opinions(rows).values():
        for rater, label in later:
            (with_self if rater == first_rater else between_raters).append(label == first_label)
    shown = [row.verdict for row in rows if row.round is not None]  # an imported pair's sides are not random
    left, right = shown.count(Verdict.LEFT_WORSE), shown.count(Verdict.RIGHT_WORSE)
    return Agreement(
        between_raters=Share(count=sum(between_raters), total=len(between_raters)),
        with_self=Share(count=sum(with_self), total=len(with_self)),
        left_worse=Share(count=left, total=left + right),
    )
