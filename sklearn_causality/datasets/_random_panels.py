"""Panels drawn at random: recordings of a random system, and what they share or do not."""

from collections.abc import Collection

import numpy as np
from numpy.random import Generator
from sklearn.utils import Bunch

from sklearn_causality._numerics.device import Array
from sklearn_causality._parameters import check_choice, check_count
from sklearn_causality._random import RandomState, draw_seed
from sklearn_causality.datasets._bunch import autoregress, past
from sklearn_causality.datasets._random_systems import (
    INGREDIENTS,
    WARM_UP,
    Recipe,
    draw_ingredients,
    log_uniform,
    with_roles,
)

_CHANCES = {
    "shared_shocks": 0.5,
    "evoked": 0.15,
    "common_cause": 0.1,
    "own_memory": 0.4,
    "own_system": 0.15,
    "own_drift": 0.2,
    "own_scale": 0.4,
    "unbalanced": 0.3,
}
PANEL_INGREDIENTS = (*INGREDIENTS, *_CHANCES)
# These tie x to one group's y or, if it were the same in all, would make it a stimulus.
_NOT_WITH_COMMON_CAUSE = {"feedback", "correlated_shocks", "driver", "nonlinear_driver", "evoked"}


def make_random_panel(
    link: str | None = None,
    n_groups: int | None = None,
    n_steps: int | None = None,
    *,
    ingredients: Collection[str] = PANEL_INGREDIENTS,
    random_state: RandomState = 0,
    as_frame: bool = False,
) -> Bunch:
    """Draw a panel in which the question is whether x drives y in any group.

    Each group is a recording of one system from :func:`make_random_system`, with its own means.
    By chance the groups also share shocks (with memory, unequal loadings, and sometimes one source
    for x and y), an evoked response, or the cause itself. By chance they differ in memory, drift,
    scale or span, or each is a system of its own.

    Parameters
    ----------
    link : {None, "linear", "nonlinear"}, default=None
        As in :func:`make_random_system`; the whole panel holds three times the evidence of that.
    n_groups, n_steps : int, default=None
        None draws between 2 and 500 groups, and 6 and 500 steps, evenly on a log scale.
    ingredients : collection of str, default=PANEL_INGREDIENTS
        Those that may be drawn. Leave out "nonlinear_driver" for a linear measure.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the system and its noise.
    as_frame : bool, default=False
        Return ``data`` as a pandas frame.

    Returns
    -------
    Bunch
        As from :func:`make_random_system`; ``roles`` names the ``groups`` and the ``time`` too.
    """
    check_choice("link", link, (None, "linear", "nonlinear"))
    for name in ingredients:
        check_choice("each of ingredients", name, PANEL_INGREDIENTS)
    rng = np.random.default_rng(draw_seed(random_state))
    count, n = int(log_uniform(rng, 2, 501)), int(log_uniform(rng, 6, 501))
    count = count if n_groups is None else check_count("n_groups", n_groups)
    n = n if n_steps is None else check_count("n_steps", n_steps, 2)
    drawn = draw_ingredients(rng, ingredients)
    drawn |= {name for name, chance in _CHANCES.items() if rng.random() < chance} & {*ingredients}
    drawn -= {"common_cause"} if link or drawn & _NOT_WITH_COMMON_CAUSE else set()

    system, shocks = int(rng.integers(2**32)), _shared_shocks(rng, count, n, drawn)
    if "common_cause" in drawn:
        # A common cause that carried the effect's shocks would truly predict it.
        shocks.pop("x", None)
    recordings = [
        Recipe(
            np.random.default_rng([system, group * ("own_system" in drawn)]),
            rng,
            n,
            drawn,
            own_memory=0.35 * ("own_memory" in drawn),
        ).series(link, max(count * n // 3, 1), {name: each[group] for name, each in shocks.items()})
        for group in range(count)
    ]
    columns = {name: np.array([each[name] for each in recordings]) for name in recordings[0]}
    _add_levels(rng, columns, drawn)
    if "common_cause" in drawn:
        columns["x"][1:] = columns["x"][0]
    columns["group"], columns["date"] = np.indices((count, n))
    kept = np.ones((count, n), dtype=bool)
    if "unbalanced" in drawn:
        early, late = rng.integers(n // 3 + 1, size=(2, count, 1))
        kept = (columns["date"] >= early) & (columns["date"] < n - late * (n > 12))
    return with_roles({name: each[kept] for name, each in columns.items()}, link, drawn, as_frame)


def _shared_shocks(rng: Generator, count: int, n: int, drawn: set[str]) -> dict[str, Array]:
    """Return what one or two factors add to each group's shocks, [group, step]."""
    if "shared_shocks" not in drawn:
        return {}
    shocks = {name: np.zeros((count, WARM_UP + n)) for name in "xy"}
    for _ in range(rng.choice([1, 1, 2])):
        factors = autoregress(rng.standard_normal((2, WARM_UP + n)), rng.choice([0, 0.5, 0.9]))
        factors /= factors.std()
        if rng.random() < 0.5:
            factors[1] = past(factors[0], int(rng.integers(3)))
        loadings = 1 + rng.choice([0, 0.5, 1.5]) * rng.standard_normal((2, count))
        for name, factor, loading in zip(
            "xy", factors, loadings[[0, int(rng.integers(2))]], strict=True
        ):
            shocks[name] += log_uniform(rng, 0.3, 1.5) * np.outer(loading, factor)
    return shocks


def _add_levels(rng: Generator, columns: dict[str, Array], drawn: set[str]) -> None:
    """Give the groups their means, and any evoked response, drifts and scales."""
    count, n = columns["x"].shape
    clock, peak, width = np.arange(n) / n, rng.uniform(0.2, 0.6), rng.uniform(0.03, 0.15)
    sizes = 1 + rng.choice([0, 0.4]) * rng.standard_normal((count, 1))
    means, drifts = rng.choice([0, 0.5, 3]), rng.standard_normal((count, 1))
    for name, delay in (("x", 0.0), ("y", max(0.05, 1 / n))):
        values = columns[name]
        unit = np.sqrt(np.nanmean(np.diff(values) ** 2))
        if "evoked" in drawn:
            bump = np.exp(-(((clock - peak - delay) / width) ** 2) / 2)
            values += unit * rng.uniform(1, 3) * sizes * bump
        if "own_drift" in drawn:
            own = drifts + rng.standard_normal((count, 1))
            values += unit * log_uniform(rng, 0.5, 10) * own * clock
        values += unit * means * rng.standard_normal((count, 1))
        if "own_scale" in drawn:
            values *= np.exp(rng.choice([0.5, 1.5]) * rng.standard_normal((count, 1)))
