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
    add_options,
    drawn,
    named,
    oscillations,
    pvalue,
    repeat,
    resampled,
)
from sklearn.utils import Bunch

from sklearn_causality import HSNCIC, Geweke
from sklearn_causality.datasets import make_system

NEVER = 1e9


def nothing(*_):
    return ()


def long_groups(seed):
    group = np.arange(600) // 300
    values = make_system("wavy_driver", 600, random_state=seed).data + 5 * group[:, None]
    roles = {"cause": 0, "effect": 1, "given": 2, "groups": 3}
    return Bunch(data=np.column_stack([values, group]), roles=roles)


def constants(**values):
    return {f"constants.{name}": value for name, value in values.items()}


def parts():
    """Yield (part, what switches it off, test, lags, systems by name, runs)."""

    def on(*names, n=None):
        return {name: named(name, n) for name in names}

    random = {"random": drawn(without=["nonlinear_driver"])}
    for part, off, systems in (
        ("far lags", constants(FAR_SHARE=0.03), on("period_52")),
        ("moving averages", constants(DECAY_CHARGE=NEVER), on("moving_average")),
        ("trends", constants(TREND_CHARGE=NEVER), on("trends")),
        ("shifts", constants(SHIFT_CHARGE=NEVER), on("shared_shift")),
        ("cycles", constants(CYCLE_CHARGE=NEVER), on("yearly_cycle")),
        ("slow series' charge", constants(SLOW_CHARGE=0), on("endogenous_walk", "cointegration")),
        ("bias", {"linear_test.small_sample_bias": no_bias}, on("walks", "endogenous_walk")),
        ("doubt about the bias", constants(BIAS_DOUBT=0), on("endogenous_walk")),
        ("chosen terms' bias", constants(CHOSEN_TERM_EXCESS=0), on("endogenous_walk")),
        ("slow columns' variance", constants(SLOW_EXCESS=0), on("drifting_walks") | random),
        (
            "innovations",
            constants(FEWEST_FREQUENCIES=0),
            on("twice_integrated", n=250) | {"oscillations": oscillations},
        ),
        ("variance floor", constants(LEAST_VARIANCE_SHARE=1e-9), on("rare_events")),
        ("variance prior", constants(PRIOR_ROWS=1e-9), on("strong_linear")),
        ("margin of lags", constants(LAG_MARGIN=0), random),
        ("effect's own order", constants(OWN_ORDER_GAIN=NEVER), random),
        ("check of the order", constants(CHECKED_LAGS=0), random),
    ):
        yield part, off, Geweke, 4 if part == "variance prior" else 2, systems, 1000
    yield (
        "bridged gaps",
        constants(LONGEST_FILL=0),
        Geweke,
        "auto",
        on("period_7_with_gaps", "delayed_with_gaps"),
        300,
    )

    drivers = on("common_driver", "wavy_driver", "product_driver") | {
        "random drivers": only_a_driver
    }
    for part, off, systems in (
        ("terms of the cause", constants(CAUSE_TERM_LEVEL=1e-200), drivers),
        ("finer curves", {"basis_search.BasisSearch.refine_curves": nothing}, drivers),
        ("kernels", constants(KERNEL_CHARGE=NEVER), drivers),
        ("groups' offsets", {"null_model.are_short": bool_true}, {"long groups": long_groups}),
        ("slow level", {"null_rows.without_slow_level": unchanged}, on("walks")),
    ):
        yield part, off, KERNEL, 2, systems, 400
    for part, off, systems in (
        ("running volatility", constants(VOLATILITY_DECAYS=(1e-9,)), on("volatility_regimes")),
        ("volatility's own terms", {"aspects.terms_of_time": nothing}, on("forward_filled")),
        (
            "slow volatility's variance",
            {"aspects.Distribution.further_inflation": no_inflation},
            on("ties", "autocorrelated"),
        ),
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


def only_a_driver(seed):
    from sklearn_causality.datasets import make_random_system

    systems = (
        make_random_system(
            None, 500, ingredients=["nonlinear_driver"], random_state=100 * seed + at
        )
        for at in range(100)
    )
    return next(system for system in systems if system.ingredients)


def no_bias(design, coefficients, covariance, *_):
    return np.zeros((*coefficients.shape[:-1], covariance.shape[-1]))


def no_inflation(*_):
    return np.zeros(3)


def unchanged(columns, group):
    return columns


def bool_true(*_):
    return True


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
