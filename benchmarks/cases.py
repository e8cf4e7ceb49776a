"""The systems and the tests that ``validity.py`` and ``ablation.py`` put together."""

import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import signal
from sklearn.utils import Bunch

from sklearn_causality import HSNCIC, KernelGeweke, PermutationTest
from sklearn_causality.datasets import INGREDIENTS, make_random_system, make_system

LEVEL = 0.05
PAIR = {"cause": 0, "effect": 1}
# The rows of the named systems, where they are not 250.
ROWS = {
    "period_24": 1000,
    "period_52": 520,
    "period_7_with_gaps": 1000,
    "yearly_cycle": 1460,
    "twice_integrated": 1000,
    "endogenous_ratio": 200,
    "endogenous_walk": 200,
    "slow_cause": 200,
    "cointegration": 200,
    "valuation_ratio": 200,
    "strong_linear": 40,
    "delayed_with_gaps": 1000,
    "two_lags_together": 300,
}
REFUSALS = ("random walks", "almost exactly", "Too few rows")


def named(name, n=None):
    return lambda seed: make_system(name, n or ROWS.get(name, 250), random_state=seed)


def drawn(link=None, n=None, without=()):
    kept = [name for name in INGREDIENTS if name not in without]
    return lambda seed: make_random_system(link, n, ingredients=kept, random_state=seed)


def oscillations(seed):
    """Two independent oscillations that lose a hundredth of their amplitude a step."""
    noise = np.random.default_rng(seed).standard_normal((750, 2))
    values = signal.lfilter([1], [1, -1.98 * np.cos(0.6), 0.99**2], noise, axis=0)
    return Bunch(data=values[500:], roles=PAIR)


def burst(n_rows, rows, factor, seed):
    """Independent noise, which is ``factor`` times as large in some rows."""
    values = np.random.default_rng(seed).standard_normal((n_rows, 2))
    values[rows] *= factor
    return Bunch(data=values, roles=PAIR)


def level_shift(n_rows, date, size, root, seed):
    """Independent autoregressions, which both rise by ``size`` times their noise at one date."""
    noise = np.random.default_rng(seed).standard_normal((n_rows, 2))
    values = signal.lfilter([1], [1, -root], noise, axis=0)
    values[date:] += size
    return Bunch(data=values, roles=PAIR)


def resampled(measure, **settings):
    return lambda **roles: PermutationTest(measure(**roles), **{"n_permutations": 199} | settings)


# The default test does not depend on the measure's own kernel, so a trivial one saves time.
KERNEL = resampled(partial(KernelGeweke, alpha=1, gamma=0.2, max_rank=5, cv=2))
DISTRIBUTION = resampled(partial(HSNCIC, gamma=0.2, max_rank=5))


def pvalue(make, system, lags, seed):
    """Return the p-value of one run; NaN if the test refuses."""
    warnings.simplefilter("ignore")
    sample = system(seed)
    estimator = make(lags=lags, **sample.roles)
    if isinstance(estimator, PermutationTest):
        estimator.set_params(random_state=seed)
    try:
        return estimator.fit(sample.data).pvalue_
    except ValueError as error:
        if not any(words in str(error) for words in REFUSALS):
            raise
        return np.nan


def add_options(parser):
    parser.add_argument("words", nargs="*", help="what a row's label must contain")
    parser.add_argument("--share", type=float, default=1.0, help="share of the runs to make")
    parser.add_argument("--seed", type=int, default=200_000, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    return parser


def seeds(options, runs):
    return range(options.seed, options.seed + max(int(runs * options.share), 1))


def repeat(options, call, runs):
    return np.array(Parallel(options.jobs)(delayed(call)(seed) for seed in seeds(options, runs)))
