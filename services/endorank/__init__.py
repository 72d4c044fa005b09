"""Learn a severity score from pairwise comparisons, and serve it."""
