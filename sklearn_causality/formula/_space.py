"""Which formulas are searched, from the ``max_terms`` and ``interactions`` parameters."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_causality._parameters import check_count
from sklearn_causality.formula._terms import PLAIN, Forms


class Space(NamedTuple):
    """How many terms a column may have alone, and whether two columns may have a product."""

    max_terms: int
    interactions: bool


ONE_FORM = Space(1, False)


def choose_space(
    max_terms: Any, interactions: Any, criterion: str, forms: Forms, is_local: bool
) -> Space:
    """Check the two parameters, and settle ``"auto"``."""
    # Only the default criterion charges for the size of the search, and a single form on offer
    # is a request for subset selection.
    widen = is_local and criterion == "auto" and len(forms.pairs) > 1
    if _is_auto(max_terms):
        max_terms = 2 if widen else 1  # Two terms make a valley or a peak.
    if _is_auto(interactions):
        interactions = widen and PLAIN in forms.pairs
    if not isinstance(interactions, bool | np.bool_):
        raise ValueError(f"interactions must be 'auto', True or False; got {interactions!r}.")
    space = Space(check_count("max_terms", max_terms), bool(interactions))
    if space != ONE_FORM and not is_local:
        raise ValueError(
            "max_terms above 1 and interactions=True need search='auto' or 'local'. "
            "The other searches give each column one form."
        )
    return space


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
