"""What the causes of one effect share when a network fits them one after another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha1
from typing import Any

from sklearn_causality._numerics.device import Array

# A cause asks for up to three kernels, and those of the last two causes are worth their memory.
_MOST_KEPT = 6


@dataclass(frozen=True)
class Siblings:
    """Work that is the same for most causes of an effect.

    Attributes
    ----------
    kept : dict or None
        What earlier causes left; None for a fit on its own.
    minor : bool
        Whether the choice of side information found that this cause adds little.
    """

    kept: dict[str, dict[bytes, Any]] | None = None
    minor: bool = False

    def share[Work](self, name: str, inputs: Iterable[Array], make: Callable[[], Work]) -> Work:
        """Return ``make()``, which must depend only on ``name`` and ``inputs``, made only once."""
        if self.kept is None:
            return make()
        key = b"".join(sha1(each.tobytes(), usedforsecurity=False).digest() for each in inputs)
        recent = self.kept.setdefault(name, {})
        recent[key] = recent.pop(key) if key in recent else make()
        if len(recent) > _MOST_KEPT:
            del recent[next(iter(recent))]
        return recent[key]


ALONE = Siblings()
