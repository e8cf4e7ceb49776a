"""Scikit-learn estimators that tell whether one time series drives another."""

from sklearn_causality import datasets, preprocessing
from sklearn_causality._inference.result import Result
from sklearn_causality._pickling import new_instance as new_instance
from sklearn_causality._pickling import pickle_by_public_name
from sklearn_causality._tables.lags import Lags
from sklearn_causality._tables.rows import LaggedRows, Layout
from sklearn_causality.analyses._bootstrap import Bootstrap
from sklearn_causality.analyses._contrast import Contrast
from sklearn_causality.analyses._delay_scan import DelayScan
from sklearn_causality.analyses._graph import CausalGraph
from sklearn_causality.analyses._network import CausalityNetwork
from sklearn_causality.analyses._out_of_sample import OutOfSampleTest
from sklearn_causality.analyses._permutation_test import PermutationTest
from sklearn_causality.analyses._rolling_window import RollingWindow
from sklearn_causality.analyses._selector import CausalSelector
from sklearn_causality.analyses._spillover import Spillover
from sklearn_causality.formula import IEDA, FormulaSearch, GeneticAlgorithm, LocalSearch
from sklearn_causality.measures._base import BaseMeasure
from sklearn_causality.measures._decomposition import Decomposition, geweke_decomposition
from sklearn_causality.measures._fast_paths import FastPaths
from sklearn_causality.measures._geweke import Geweke
from sklearn_causality.measures._hsic import HSIC
from sklearn_causality.measures._hsncic import HSNCIC
from sklearn_causality.measures._kernel_geweke import KernelGeweke
from sklearn_causality.measures._predictive import PredictiveCausality
from sklearn_causality.measures._quantile import QuantileCausality
from sklearn_causality.measures._spectral_geweke import SpectralGeweke
from sklearn_causality.measures._transfer_entropy import TransferEntropy
from sklearn_causality.measures._volatility import VolatilityCausality

__version__ = "0.5.0"
__all__ = [
    "HSIC",
    "HSNCIC",
    "IEDA",
    "BaseMeasure",
    "Bootstrap",
    "CausalGraph",
    "CausalSelector",
    "CausalityNetwork",
    "Contrast",
    "Decomposition",
    "DelayScan",
    "FastPaths",
    "FormulaSearch",
    "GeneticAlgorithm",
    "Geweke",
    "KernelGeweke",
    "LaggedRows",
    "Lags",
    "Layout",
    "LocalSearch",
    "OutOfSampleTest",
    "PermutationTest",
    "PredictiveCausality",
    "QuantileCausality",
    "Result",
    "RollingWindow",
    "SpectralGeweke",
    "Spillover",
    "TransferEntropy",
    "VolatilityCausality",
    "datasets",
    "geweke_decomposition",
    "preprocessing",
]

pickle_by_public_name(globals())
