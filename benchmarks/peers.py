"""What a user of other libraries would run for the same job."""

import ennemi
import numpy as np
import pyinform
import statsmodels.api as sm
import widestats
from causallearn.utils.cit import CIT
from causallearn.utils.KCI.KCI import KCI_CInd, KCI_UInd
from hyppo.independence import Hsic
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from statsmodels.regression.rolling import RollingOLS
from statsmodels.tsa.stattools import grangercausalitytests
from tigramite import data_processing, pcmci
from tigramite.independence_tests.parcorr import ParCorr

GRID = {"alpha": np.logspace(-4, 2, 7), "gamma": np.logspace(-2, 0, 5)}


def past(X, lags):
    """Lags 1 to ``lags`` of each column, series by series."""
    return np.column_stack([x[lags - lag : -lag] for x in X.T for lag in range(1, lags + 1)])


def textbook_kernel_test(X, resamples=999):
    """Tune both models by GridSearchCV, then refit the full one for each permutation."""
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    full, target = X[:-1].copy(), X[1:, 1]
    for design in (full[:, 1:], full):
        search = GridSearchCV(
            KernelRidge(kernel="rbf"),
            GRID,
            scoring="neg_mean_squared_error",
            cv=KFold(5, shuffle=True, random_state=0),
        ).fit(design, target)
    rng = np.random.default_rng(0)
    for _ in range(resamples):
        rng.shuffle(full[:, 0])
        search.best_estimator_.fit(full, target).predict(full)


def kci(X):
    KCI_CInd().compute_pvalue(X[:-1, :1], X[1:, 1:2], X[:-1, 1:])


def rcit(X):
    CIT(np.column_stack([X[:-1, 0], X[1:, 1], X[:-1, 1:]]), "rcit")(0, 1, [2, 3])


def pairwise_f_tests(X, lags):
    widestats.granger(X, lag=lags, device="cpu")


def gamma_hsic(X):
    KCI_UInd().compute_pvalue(X[:-1, :1], X[1:, 1:2])


def hyppo_hsic(X, resamples):
    Hsic().test(X[:-1, :1], X[1:, 1:2], reps=resamples, auto=False, random_state=0)


def granger(X, lags):
    """Test the second column as a cause of the first, at the one order only."""
    grangercausalitytests(X, [lags])


def ennemi_estimates(X, count=1):
    for _ in range(count):
        ennemi.estimate_mi(X[1:, 1], X[:-1, 0], cond=X[:-1, 1:], k=4, max_threads=1)


def pyinform_test(symbols, resamples=999):
    """The calls alone, with the cause rotated, which is the cheapest way to resample it."""
    cause, effect = np.ascontiguousarray(symbols.T[:2], dtype=np.int32)
    for shift in range(resamples + 1):
        pyinform.transfer_entropy(np.roll(cause, 97 * shift), effect, k=1)


def ols_network(X, lags, n_effects):
    """Every effect costs the same, so a few stand for all; returns how many were fitted."""
    design = sm.add_constant(past(X, lags))
    selectors = np.eye(design.shape[1])[1:].reshape(X.shape[1], lags, -1)
    for effect in range(n_effects):
        fitted = sm.OLS(X[lags:, effect], design).fit()
        for cause in set(range(X.shape[1])) - {effect}:
            fitted.f_test(selectors[cause])
    return n_effects


def rolling_ols(X, lags, window):
    for series in (X[:, 1:2], X[:, :2]):
        RollingOLS(X[lags:, 1], sm.add_constant(past(series, lags)), window - lags).fit()


def linear_pcmci(X):
    pcmci.PCMCI(data_processing.DataFrame(X), ParCorr()).run_pcmci(tau_min=1, tau_max=3)
