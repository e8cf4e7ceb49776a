"""What each part of the default tests earns: rejections at level 0.05 with it and without it.

python benchmarks/ablation.py [--share 0.1] [--jobs 2] [words that a part's name must contain]
"""

import argparse
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
from cases import (
    DISTRIBUTION,
    KERNEL,
    LEVEL,
    PAIR,
    add_options,
    drawn,
    named,
    oscillations,
    pvalue,
    repeat,
    resampled,
)
from scipy.signal import lfilter
from sklearn.utils import Bunch

from sklearn_causality import HSNCIC, Geweke
from sklearn_causality.datasets import INGREDIENTS, make_panel, make_random_system, make_system

NEVER = 1e9


def nothing(*_):
    return ()


def echo(weights, seed):
    """The cause is the effect two steps ago, with noise."""
    noise = np.random.default_rng(seed).standard_normal((2, 350))
    y = lfilter([1], np.append(1, -np.array(weights)), noise[0])
    return Bunch(data=np.column_stack([np.roll(y, 2) + 0.5 * noise[1], y])[100:], roles=PAIR)


def late_driver(seed):
    x, y, z = np.random.default_rng(seed).standard_normal((3, 500))
    values = np.column_stack([x + np.roll(z, 6), y + 0.4 * np.roll(z, 7), z])
    return Bunch(data=values, roles=PAIR | {"given": 2})


def ten_walks(seed):
    values = np.random.default_rng(seed).standard_normal((250, 10)).cumsum(axis=0)
    return Bunch(data=values, roles=PAIR | {"given": list(range(2, 10))})


def faint_driver(seed):
    x, y, z = np.random.default_rng(seed).standard_normal((3, 250))
    values = np.column_stack([0.5 * x + np.sin(3 * z), y + 0.3 * np.sin(3 * np.roll(z, 1)), z])
    return Bunch(data=values, roles=PAIR | {"given": 2})


def faint_link_with_gaps(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((500, 2))
    values[3:, 1] += 0.25 * values[:-3, 0]
    return Bunch(data=np.where(rng.random((500, 2)) < 0.15, np.nan, values), roles=PAIR)


def echoed_volatility(seed):
    """The cause is an index of the effect's own past volatility."""
    values = make_system("own_volatility", 500, random_state=seed).data
    values[:, 0] = lfilter([0.2], [1, -0.8], np.abs(values[:, 1])) + 0.05 * values[:, 0]
    return Bunch(data=values, roles=PAIR)


def constants(**values):
    return {f"constants.{name}": value for name, value in values.items()}


def parts():
    """Yield (part, what switches it off, test, lags, systems by name, runs)."""

    def on(*names, n=None):
        return {name: named(name, n) for name in names}

    def panels(name):
        return {name: lambda seed: make_panel(name, random_state=seed)}

    random = {"random": drawn(without=["nonlinear_driver"])}
    for part, off, systems in (
        ("far lags", constants(FAR_SHARE=0.03), on("period_52")),
        ("moving averages", constants(DECAY_CHARGE=NEVER), on("moving_average")),
        ("trends", constants(TREND_CHARGE=NEVER), on("trends")),
        ("shifts", constants(SHIFT_CHARGE=NEVER), on("shared_shift")),
        ("cycles", constants(CYCLE_CHARGE=NEVER), on("yearly_cycle")),
        ("slow series' charge", constants(SLOW_CHARGE=0), on("endogenous_walk", "cointegration")),
        ("bias", {"wald_test.small_sample_bias": no_bias}, on("walks", "endogenous_walk")),
        ("doubt about the bias", constants(BIAS_DOUBT=0), on("endogenous_walk")),
        ("chosen terms' bias", constants(CHOSEN_TERM_EXCESS=0), on("endogenous_walk")),
        ("slow columns' variance", constants(SLOW_EXCESS=0), on("drifting_walks") | random),
        (
            "innovations",
            constants(FEWEST_FREQUENCIES=0),
            on("twice_integrated", n=250) | {"oscillations": oscillations},
        ),
        (
            "slow effects' variance",
            constants(SLOW_EFFECT_EXCESS=0),
            {"random with a unit root": partial(with_ingredient, "unit_root", None)},
        ),
        ("crowding", constants(CROWD_EXCESS=0), {"ten walks": ten_walks}),
        ("variance floor", constants(LEAST_VARIANCE_SHARE=1e-9), on("rare_events")),
        ("variance prior", constants(PRIOR_ROWS=1e-9), on("strong_linear")),
        (
            "margin of lags",
            constants(LAG_MARGIN=0),
            random | {"faint lag": partial(echo, [0.5, 0, 0.15])},
        ),
        ("check of the order", constants(CHECKED_LAGS=0), {"late driver": late_driver}),
        ("groups' loadings", constants(MOST_FACTORS=0), panels("business_cycle")),
        ("groups' slopes", constants(MOST_OWN_SLOPES=0), panels("own_dynamics")),
        ("groups' instruments", constants(ENDOGENEITY_EXCESS=0), panels("own_dynamics")),
    ):
        yield part, off, Geweke, 4 if part == "variance prior" else 2, systems, 1000
    yield (
        "bridged gaps",
        constants(LONGEST_FILL=0),
        Geweke,
        "auto",
        {"faint link": faint_link_with_gaps},
        300,
    )

    drivers = on("common_driver", "wavy_driver", "product_driver") | {
        "random drivers": partial(with_ingredient, "nonlinear_driver", 500)
    }
    for part, off, systems in (
        ("terms of the cause", constants(CAUSE_TERM_LEVEL=1e-200), {"faint driver": faint_driver}),
        ("finer curves", {"basis_search.BasisSearch.refine_curves": nothing}, drivers),
        ("kernels", constants(KERNEL_CHARGE=NEVER), drivers),
        ("groups' curves", constants(MOST_OWN_CURVES=0), panels("wavy_driver")),
        ("chosen columns' variance", constants(CHOSEN_COLUMN_EXCESS=0), on("product_driver")),
        ("slow level", {"null_rows.without_slow_level": unchanged}, on("walks")),
    ):
        yield part, off, KERNEL, 2, systems, 400
    for part, off, systems in (
        (
            "running volatility",
            constants(VOLATILITY_DECAYS=(1e-9,)),
            {"echoed volatility": echoed_volatility},
        ),
        ("volatility's own terms", {"aspects.terms_of_time": nothing}, on("forward_filled")),
        ("runs of held values", constants(FEWEST_RUNS=NEVER), on("forward_filled")),
    ):
        yield part, off, DISTRIBUTION, 2, systems, 400
    residual = resampled(partial(HSNCIC, max_rank=30), method="residual", n_permutations=19)
    yield (
        "spread's exponent",
        {"aspects._spread_exponent": one},
        residual,
        2,
        on("volatility_regimes", "own_volatility"),
        150,
    )


def with_ingredient(name, n, seed):
    kept = set(INGREDIENTS) - {"nonlinear_driver"} if name == "unit_root" else [name]
    seeds = range(100 * seed, 100 * seed + 100)
    systems = (make_random_system(None, n, ingredients=kept, random_state=each) for each in seeds)
    return next(system for system in systems if name in system.ingredients)


def no_bias(design, coefficients, covariance, *_):
    return np.zeros((*coefficients.shape[:-1], covariance.shape[-1]))


def unchanged(columns, group):
    return columns


def one(*_):
    return 1.0


def with_and_without(off, make, system, lags, seed):
    before = pvalue(make, system, lags, seed)
    with ExitStack() as stack:
        for target, value in off.items():
            stack.enter_context(patch(f"sklearn_causality._inference.{target}", value))
        return before, pvalue(make, system, lags, seed)


def main():
    options = add_options(argparse.ArgumentParser(description=__doc__)).parse_args()
    for part, off, make, lags, systems, runs in parts():
        if all(word in part for word in options.words):
            cells = []
            for name, system in systems.items():
                pvalues = repeat(options, partial(with_and_without, off, make, system, lags), runs)
                cells.append(
                    "{} {:.1f} to {:.1f}".format(name, *100 * (pvalues <= LEVEL).mean(axis=0))
                )
            print(f"{part}, {len(pvalues)} runs: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
