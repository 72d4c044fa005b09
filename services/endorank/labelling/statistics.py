"""What the answers have cost, and how well the raters agree."""

from endorank.datasets.entry import Split
from endorank.labelling.answers import Rows, opinions, sorted_keys
from endorank.labelling.messages import LABELS, Agreement, Cost, Share, Verdict


def cost_of(rows: Rows) -> Cost:
    split_of_pair = {sorted_keys(row): row.split for row in rows if row.verdict in LABELS}
    splits = list(split_of_pair.values())
    return Cost(
        answers=len(rows),
        training_pairs=splits.count(Split.TRAINING),
        test_pairs=splits.count(Split.TEST),
        grades=sum(row.verdict == Verdict.GRADED for row in rows),
        seconds=sum(row.seconds or 0 for row in rows),
    )


def agreement_of(rows: Rows) -> Agreement:
    """How often a later answer about a pair agrees with the first, and how often the left side is chosen."""
    between_raters = []
    with_self = []
    for first, *later in opinions(rows).values():
        for opinion in later:
            agrees = opinion.label == first.label
            if opinion.rater == first.rater:
                with_self.append(agrees)
            else:
                between_raters.append(agrees)
    shown = [row.verdict for row in rows if row.round is not None]  # an imported pair's sides are not random
    left = shown.count(Verdict.LEFT_WORSE)
    right = shown.count(Verdict.RIGHT_WORSE)
    return Agreement(
        between_raters=Share(count=sum(between_raters), total=len(between_raters)),
        with_self=Share(count=sum(with_self), total=len(with_self)),
        left_worse=Share(count=left, total=left + right),
    )
