"""A researcher's own selection strategy, named as `module:function`.

Only simulations import this. A plan cannot hold such a name, so no caller can make a service run code.
"""

import hashlib
import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from endorank.errors import InvalidInput
from endorank.selection.pairing import Offer, Pairs, candidate_pairs, no_pairs
from endorank.selection.settings import Selection, Strategy
from endorank.selection.strategies import Beliefs, select

Choose = Callable[[Offer, Beliefs, int, np.random.Generator], ArrayLike]

_NAME = re.compile(r"\w+(\.\w+)*:\w+")


@dataclass(frozen=True)
class OwnStrategy:
    """A `Selector` that calls a user's function. It holds only names, so it can be sent to a sweep's workers."""

    name: str
    folder: Path = field(repr=False)  # where the module is looked for first
    digest: str  # of the module's file, so that an edited strategy does not resume the old one's results

    @classmethod
    def named(cls, name: str) -> Self:
        """Import the function from the current folder or an installed package, and check how it is called."""
        if not _NAME.fullmatch(name):
            raise InvalidInput(f"strategy {name} is not one of {', '.join(Strategy)}, nor module:function")
        _, digest = _load(name, Path.cwd())
        return cls(name, Path.cwd(), digest)

    def __str__(self) -> str:
        return self.name

    def __call__(
        self, selection: Selection, offer: Offer, beliefs: Beliefs | None, count: int, seed: list[int]
    ) -> Pairs:
        if beliefs is None:  # round 0, which all strategies share
            return select(selection, offer, beliefs, count, seed)
        choose, digest = _load(self.name, self.folder)
        if digest != self.digest:
            raise InvalidInput(f"the file of {self} is not the one that this run began with")
        rng = np.random.default_rng(seed)
        try:
            returned = np.asarray(choose(offer, beliefs, count, rng))
        except Exception:
            raise InvalidInput(f"{self} failed:\n{traceback.format_exc().strip()}") from None

        pairs = _allowed(offer, self._checked(offer, returned))[:count]
        # With fewer pairs it would be compared with the other strategies at another cost.
        if len(pairs) < len(candidate_pairs(offer, count, rng)):
            raise InvalidInput(
                f"{self} gave {len(pairs)} pairs that may be asked, and the round needs {count}; "
                "return spares, since repeats and near-duplicates are passed over"
            )
        return pairs

    def _checked(self, offer: Offer, returned: np.ndarray) -> Pairs:
        if returned.size == 0:
            return no_pairs()
        if returned.shape[1:] != (2,) or not np.issubdtype(returned.dtype, np.integer):
            raise InvalidInput(
                f"{self} must return row numbers as [pairs, 2], not {returned.dtype} as {list(returned.shape)}"
            )
        if not np.isin(returned, offer.offered).all():
            raise InvalidInput(f"{self} returned a row that is not in offer.offered")
        return returned.astype(np.intp)


def strategy_named(name: object) -> Strategy | OwnStrategy:
    """The built-in strategy of this name, or else the user's own."""
    if isinstance(name, OwnStrategy):
        return name
    try:
        return Strategy(str(name))
    except ValueError:
        return OwnStrategy.named(str(name).strip())


def _load(name: str, folder: Path) -> tuple[Choose, str]:
    """The named function, and the hash of its module's file."""
    module_name, function_name = name.split(":")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(module_name)
        function = getattr(module, function_name)
        source = Path(inspect.getfile(module)).read_bytes()
    except Exception as error:  # the module may raise anything
        hint = "; leave out .py" if module_name.endswith(".py") else ""
        raise InvalidInput(f"cannot import {name}: {type(error).__name__}: {error}{hint}") from None
    try:
        inspect.signature(function).bind("offer", "beliefs", "count", "rng")
    except TypeError:
        raise InvalidInput(f"{name} must be a function of (offer, beliefs, count, rng)") from None
    return function, hashlib.sha256(source).hexdigest()


def _allowed(offer: Offer, pairs: Pairs) -> Pairs:
    """The pairs, in order, without near-duplicates, repeats, and those that were asked before."""
    taken = {frozenset(pair) for pair in offer.asked.tolist()}
    allowed = []
    for pair in pairs[offer.distinct(pairs[:, 0], pairs[:, 1])].tolist():
        if frozenset(pair) not in taken:
            taken.add(frozenset(pair))
            allowed.append(pair)
    return np.array(allowed, np.intp).reshape(-1, 2)
