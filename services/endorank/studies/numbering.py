"""Which of a study's indices are missing: neither stored, nor dropped on purpose."""

from collections.abc import Iterable, Iterator, Sequence

from endorank.errors import InvalidInput, NotReady

Held = tuple[int, int]  # a stored frame's index, and how many just below it were dropped


def missing_indices(held: Iterable[Held]) -> Iterator[int]:
    """The missing indices below the highest that is stored. `held` is sorted."""
    expected = 0
    for index, dropped_before in held:
        yield from range(expected, index - dropped_before)
        expected = index + 1


def check_count(held: Sequence[Held], count: int) -> None:
    """Raise unless each index from 0 to `count` - 1 is either stored or dropped. `held` is sorted."""
    last = -1
    for index, dropped_before in held:
        if index - dropped_before <= last:
            raise InvalidInput(f"frame {index} says that index {last} was dropped, but it was sent")
        last = index
    if last >= count:
        raise InvalidInput(f"the end message counts {count} frames, but index {last} was sent")
    missing = count - sum(1 + dropped_before for _, dropped_before in held)
    if missing:
        first = next(missing_indices(held), last + 1)
        raise NotReady(f"{missing} of {count} frames are missing, the first at index {first}")
