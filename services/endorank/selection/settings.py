"""The strategies by name, and what can be set about them."""

from pydantic import Field

from endorank.values import Value, Word


class Strategy(Word):
    """A way of choosing the pairs to ask about."""

    RANDOM = "random"  # random frames, the least asked first, paired among themselves
    UNCERTAINTY = "uncertainty"  # likewise, but the most uncertain frames (Kadota et al.)
    FISHER = "fisher"  # the pairs that greedily maximise Hoi et al., eq. 6
    TRACE = "trace"  # the pairs of uncertain frames that greedily minimise Hoi et al., eq. 4
    RANDOM_PAIRS = "random-pairs"  # drawn uniformly from all allowed pairs

    @property
    def needs_model(self) -> bool:
        """Whether the pool must first be scored."""
        return self not in (Strategy.RANDOM, Strategy.RANDOM_PAIRS)


class Selection(Value):
    """A strategy and its settings."""

    strategy: Strategy = Strategy.TRACE
    candidates: int = Field(10_000, ge=1, le=1_000_000)  # random pairs to choose from; at least 4 per pick
    dimension: int = Field(128, ge=1)  # principal components kept of the features
    delta: float = Field(0.01, gt=0)  # of Hoi et al., eq. 6
    ridge: float = Field(10.0, gt=0)  # the trace's prior, counted in average pairs
    shortlist: float = Field(0.3, gt=0, le=1)  # the share of frames, most uncertain first, that trace pairs
    temperature: float = Field(3.0, gt=0)  # divides score gaps for trace, which else asks mostly about ties
