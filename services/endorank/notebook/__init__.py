"""A model in Python: what `endorank.load` returns."""

from endorank.notebook.results import Explanation, FrameScores, ScoredExamination
from endorank.notebook.scorer import Scorer, load

__all__ = ["Explanation", "FrameScores", "ScoredExamination", "Scorer", "load"]
