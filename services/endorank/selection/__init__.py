"""Which pairs to ask about. Plain NumPy: arrays in, row numbers out."""

from endorank.selection.fisher import fisher_greedy
from endorank.selection.trace import trace_greedy

__all__ = ["fisher_greedy", "trace_greedy"]
