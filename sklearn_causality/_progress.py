"""A progress bar on standard error."""

import sys
from collections.abc import Iterable, Iterator

_WIDTH = 30


def with_progress[Item](
    items: Iterable[Item], total: int, label: str, verbose: int
) -> Iterator[Item]:
    """Yield ``items``, and draw how many of ``total`` are done if ``verbose`` is set."""
    if not verbose:
        yield from items
        return
    try:
        for done, item in enumerate(items, start=1):
            bar = "#" * (_WIDTH * done // total)
            sys.stderr.write(f"\r{label} [{bar:<{_WIDTH}}] {done}/{total}")
            sys.stderr.flush()
            yield item
    finally:
        sys.stderr.write("\n")
