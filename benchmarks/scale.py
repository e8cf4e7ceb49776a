"""Measure how time and memory grow with the rows, and what a second core gives.

    python benchmarks/scale.py growth | million | exact | low_rank | cores | refusal | gpu

Every job but "cores" and "gpu" runs on one thread. Peak memory is read from the operating system
(Linux), in a process of its own.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from threadpoolctl import threadpool_limits

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    Geweke,
    KernelGeweke,
    PermutationTest,
    RollingWindow,
    TransferEntropy,
)
from sklearn_causality.datasets import make_lorenz96, make_nonlinear_chain, make_system

ROLES = {"cause": 0, "effect": 1, "given": 2}
KERNELS = [KernelGeweke(**ROLES), HSIC(cause=0, effect=1, lags=1), HSNCIC(**ROLES)]


def seconds(estimator, *data):
    start = time.perf_counter()
    estimator.fit(*data)
    return time.perf_counter() - start


def on_chain(estimator, n_rows):
    with threadpool_limits(1):
        elapsed = seconds(estimator, make_nonlinear_chain(n_rows).data)
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def growth():
    for measure in KERNELS:
        test = PermutationTest(measure)
        small, large = min(on_chain(test, 20_000)[0] for _ in range(2)), on_chain(test, 200_000)[0]
        print(f"{type(measure).__name__}: {small:.2f} s, {large:.2f} s, ratio {large / small:.1f}")


def million():
    for measure in [*KERNELS, TransferEntropy(**ROLES)]:
        with ProcessPoolExecutor(1) as fresh:
            elapsed, peak = fresh.submit(on_chain, PermutationTest(measure), 10**6).result()
        print(f"{type(measure).__name__}: {elapsed:.0f} s, {peak:.2f} GiB", flush=True)


def exact():
    X = make_nonlinear_chain(15_001).data
    with threadpool_limits(1):
        peer = seconds(KernelRidge(kernel="rbf", gamma=0.1), X[:-1], X[1:, 1])
    ours = on_chain(PermutationTest(KERNELS[0]), 100_000)[0]
    print(f"KernelGeweke test, n=100,000: {ours:.1f} s; one KernelRidge, n=15,000: {peer:.1f} s")


def low_rank():
    X = make_system("common_driver", 4000).data
    roles = {"cause": 2, "effect": 1}
    # The wide kernel is near what a search picks; the narrow one overfits at five lags.
    kernels = [KernelGeweke(alpha=0.1, gamma=gamma, given=0) for gamma in (0.01, 0.1)]
    for measure in [*kernels, HSIC(), HSNCIC(given=0)]:
        for lags in (1, 2, 5):
            capped, whole = (
                clone(measure).set_params(lags=lags, max_rank=rank, **roles).fit(X).measure_
                for rank in ("auto", None)
            )
            print(
                f"{measure}, {lags} lags: {capped:.5f} against {whole:.5f}",
                flush=True,
            )


def cores():
    X = make_nonlinear_chain(1000).data
    jobs = {
        "short test": (PermutationTest(KernelGeweke(lags=1, **ROLES)), X),
        "long test": (PermutationTest(KernelGeweke(lags=1, **ROLES), n_permutations=10**7), X),
        "long shuffle": (
            PermutationTest(KernelGeweke(lags=1, **ROLES), method="shuffle", n_permutations=3999),
            X,
        ),
        "kernel windows": (RollingWindow(KernelGeweke(**ROLES), step=2), X),
        "kernel network": (CausalityNetwork(KernelGeweke()), make_lorenz96(n_series=14).data),
    }
    for label, (analysis, data) in jobs.items():
        with threadpool_limits(1):
            one, two = (seconds(analysis.set_params(n_jobs=jobs), data) for jobs in (1, 2))
        print(f"{label}: {one:.2f} s, {two:.2f} s with n_jobs=2, ratio {one / two:.2f}", flush=True)


def refusal():
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    X = make_nonlinear_chain(10**6).data
    for measure in (
        KernelGeweke(max_rank=None, **ROLES),
        HSNCIC(max_rank=50_000, **ROLES),
        Geweke(lags=1000, **ROLES),
        TransferEntropy(lags=20, **ROLES),
    ):
        start = time.perf_counter()
        try:
            measure.fit(X)
        except ValueError as error:
            print(f"{time.perf_counter() - start:.2f} s: {error}")


def gpu():
    """Needs PyTorch with CUDA, and SCIPY_ARRAY_API=1."""
    import torch

    X = make_nonlinear_chain(100_000).data
    for measure in KERNELS:
        on_cpu, on_gpu = PermutationTest(measure), PermutationTest(measure)
        host = seconds(on_cpu, X)
        with config_context(array_api_dispatch=True):
            device = min(seconds(on_gpu, torch.asarray(X, device="cuda")) for _ in range(2))
        gap = np.abs(on_gpu.measure_ - on_cpu.measure_)
        print(f"{type(measure).__name__}: ratio {host / device:.1f}, measures differ by {gap:.1e}")


if __name__ == "__main__":
    for job in sys.argv[1:]:
        globals()[job]()
