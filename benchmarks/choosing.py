"""Fisher greedy against lazy greedy, and each strategy's time and memory as the pool grows.

benchmarks/run choosing
"""

import heapq
import resource
from functools import partial

import numpy as np

from endorank.cli.console import table
from endorank.selection import fisher_greedy
from endorank.selection.pairing import Offer
from endorank.selection.settings import Selection, Strategy
from endorank.selection.strategies import Beliefs, select
from timing import ratio, seconds, spread


def lazy_greedy(x, w, k, delta):
    """Minoux's: a stale gain is an upper bound, so only the top of a heap is computed again."""
    covered, left, picks = np.full(len(x), delta), w.copy(), []
    heap, terms = [(-np.inf, row, -1) for row in range(len(x))], w / delta
    while len(picks) < k:
        _, row, computed_at = heapq.heappop(heap)
        added = w[row] * (x @ x[row]) ** 2
        if computed_at == len(picks):
            picks.append(row)
            covered, left[row] = covered + added, 0
            terms = left / covered
        else:
            share = added / (covered + added)
            share[row] = 1
            heapq.heappush(heap, (-(terms @ share), row, len(picks)))
    return picks


rng, rows = np.random.default_rng(0), []
noise = rng.normal(size=(6000, 64))
centres = rng.normal(size=(20, 64))[rng.integers(20, size=6000)]
features = {
    "even variances": noise,
    "variances falling as 1 / i": noise / np.arange(1, 65) ** 0.5,
    "20 loose clusters": centres + noise,
    "20 tight clusters": centres + 0.3 * noise,
}
for name, x in features.items():
    p = rng.random(6000)
    problem = x / np.linalg.norm(x, axis=1)[:, None], p * (1 - p), 300, 0.01
    picks = []
    ours, lazy = (
        [seconds(lambda f=f, p=problem, into=picks: into.append(list(f(*p)))) for _ in range(2)]
        for f in (fisher_greedy, lazy_greedy)
    )
    assert all(one == picks[0] for one in picks)
    rows.append([name, spread(ours), spread(lazy), ratio(lazy, ours)])
table(["6,000 x 64, 300 picks", "fisher_greedy s", "lazy greedy s", "ratio"], rows)

rows = []
for frames in (10_000, 100_000):
    features = rng.standard_normal((frames, 384), np.float32) / np.arange(1, 385, dtype=np.float32) ** 0.5
    asked = rng.integers(frames, size=(frames // 2, 2))
    offer = Offer(rng.integers(2**64, size=(frames, 4), dtype=np.uint64), np.arange(frames), asked)
    beliefs = Beliefs(2 * features[:, 0], rng.random(frames), features, asked)
    times = [seconds(partial(select, Selection(strategy=s), offer, beliefs, 500, [0])) for s in Strategy]
    rows.append([frames, *times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024])
table(["500 pairs from", *Strategy, "peak MB"], rows)
