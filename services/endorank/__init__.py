"""Learn a severity score from pairwise comparisons, and serve it."""

__version__ = "0.2.0"
