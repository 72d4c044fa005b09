"""Which pairs to ask about. Plain NumPy: arrays in, row numbers out."""

from endorank.selection.fisher import fisher_greedy
from endorank.selection.pairing import Offer, candidate_pairs, pair_up
from endorank.selection.strategies import Beliefs
from endorank.selection.trace import trace_greedy

__all__ = ["Beliefs", "Offer", "candidate_pairs", "fisher_greedy", "pair_up", "trace_greedy"]
