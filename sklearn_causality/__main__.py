"""``python -m sklearn_causality``: the main job, on the bundled US data."""

import numpy as np
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from sklearn_causality import Geweke, KernelGeweke, PermutationTest
from sklearn_causality.datasets import load_us_macro
from sklearn_causality.preprocessing import Difference

_GRID = {"kernelgeweke__alpha": np.logspace(-4, 2, 7)}


def main() -> None:
    """Ask whether inflation drives the interest rate, and the reverse, given unemployment."""
    macro = load_us_macro()
    print("US quarterly changes, 1959 to 2009, given unemployment\n")
    print(f"{'cause':<15}{'effect':<15}{'model':<8}{'measure':>8}{'p-value':>9}  chosen")
    for cause, effect in ((0, 1), (1, 0)):
        names = f"{macro.feature_names[cause]:<15}{macro.feature_names[effect]:<15}"
        linear = make_pipeline(Difference(), Geweke(cause=cause, effect=effect, given=2))
        fitted = linear.fit(macro.data)[-1]
        figures = f"{fitted.measure_:>8.3f}{fitted.pvalue_:>9.3f}"
        print(f"{names}{'linear':<8}{figures}  lags={fitted.lags_}")

        kernel = make_pipeline(Difference(), KernelGeweke(cause=cause, effect=effect, given=2))
        test = PermutationTest(GridSearchCV(kernel, _GRID, cv=TimeSeriesSplit())).fit(macro.data)
        fitted = test.estimator_.best_estimator_[-1]
        print(
            f"{names}{'kernel':<8}{test.measure_:>8.3f}{test.pvalue_:>9.3f}  lags={fitted.lags_}, "
            f"alpha={fitted.alpha:g}, gamma={fitted.best_params_['gamma']:.3g}"
        )


if __name__ == "__main__":
    main()
