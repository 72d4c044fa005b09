"""Learn a severity score from pairwise comparisons, and serve it.

`endorank.load(MODEL)` gives a model that scores frames and examinations in this process.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"
__all__ = ["Explanation", "FrameScores", "ScoredExamination", "Scorer", "load"]

if TYPE_CHECKING:
    from endorank.notebook import Explanation, FrameScores, ScoredExamination, Scorer, load
else:

    def __getattr__(name: str) -> object:
        """Import the public names when they are first used, since torch takes seconds."""
        if name not in __all__:
            raise AttributeError(f"module 'endorank' has no attribute {name!r}")
        return getattr(importlib.import_module("endorank.notebook"), name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *__all__])
