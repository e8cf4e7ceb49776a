"""The numbers and words that a piece of text is made of."""

from collections.abc import Iterable
from itertools import groupby, zip_longest

import numpy as np

from sklearn_causality._numerics.device import Array


def pieces(text: str) -> list[str]:
    """Cut text into its runs of digits, of letters and of anything else."""
    runs = groupby(text, key=lambda mark: (mark.isdecimal(), mark.isalpha()))
    return ["".join(run) for _, run in runs]


def reads_as_number(text: str) -> bool:
    """Tell whether text is one plain number."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def numbers_in(texts: Iterable[str]) -> Array:
    """Return the first number of each text as one row, the second as another, and so on.

    NaN stands where a text has no more.
    """
    found = [
        [text] if reads_as_number(text) else [part for part in pieces(text) if part.isdecimal()]
        for text in texts
    ]
    fields = [list(map(float, field)) for field in zip_longest(*found, fillvalue="nan")]
    return np.array(fields).reshape(len(fields), len(found))
