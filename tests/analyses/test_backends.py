import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import array_api_strict
import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn import config_context
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_causality import (
    HSIC,
    HSNCIC,
    CausalityNetwork,
    DelayScan,
    Geweke,
    KernelGeweke,
    PermutationTest,
    RollingWindow,
)
from sklearn_causality.analyses import _parallel
from sklearn_causality.datasets import make_nonlinear_chain
from sklearn_causality.preprocessing import Difference

X = make_nonlinear_chain(150).data
MEASURE = KernelGeweke(cause=0, effect=1, alpha=[0.1, 1], gamma=0.1, lags=1)
ANALYSES = [
    (PermutationTest(MEASURE, n_permutations=2999), "null_distribution_"),
    (PermutationTest(MEASURE, method="shuffle", n_permutations=39), "null_distribution_"),
    (PermutationTest(MEASURE, method="residual", n_permutations=19), "null_distribution_"),
    (RollingWindow(MEASURE, window=100, step=10), "measures_"),
    (
        CausalityNetwork(clone(MEASURE).set_params(random_state=np.random.default_rng(0))),
        "measures_",
    ),
    (CausalityNetwork(MEASURE), "scores_"),
    (DelayScan(MEASURE, delays=4), "pvalues_"),
]


def results(n_jobs):
    return [getattr(clone(each).set_params(n_jobs=n_jobs).fit(X), name) for each, name in ANALYSES]


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **settings) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing", "dask"])
def test_every_backend_gives_identical_results(request, backend):
    if backend == "dask":
        request.getfixturevalue("client")
    # Else each of the many pools of "multiprocessing" would import the package anew.
    multiprocessing.set_forkserver_preload(["sklearn_causality"])
    with joblib.parallel_config(backend=backend):
        np.testing.assert_equal(results(2), results(1))


def test_workers_get_one_blas_thread_and_the_caller_keeps_its_own():
    def threads(_):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        for backend in ("threading", "loky"):
            with joblib.parallel_config(backend=backend):
                assert _parallel.Runner(2).map(threads, range(8), "") == [{1}] * 8
        assert threads(None) == {2}


def test_n_jobs_is_obeyed_on_a_short_job():
    assert os.getpid() not in _parallel.Runner(2).map(lambda _: os.getpid(), range(4), "")


@pytest.mark.parametrize("first_ends_first", [True, False])
def test_overlapping_fits_give_the_threads_back(first_ends_first):
    class Waiting(Geweke):
        def compute(self, rows):
            inside.release()
            may_end[self.cause].wait(10)
            return 0.0

    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    inside, may_end = threading.Semaphore(0), [threading.Event(), threading.Event()]
    # Not as a context, which would make this thread the only one that can change the limit.
    with ThreadPoolExecutor(1) as setter:
        original = setter.submit(threadpool_limits, 2).result()
    with ThreadPoolExecutor(2) as pool:
        fits = []
        for cause in (0, 1):
            fits.append(pool.submit(Waiting(cause=cause, effect=2).fit, X))
            inside.acquire()
        for cause in (0, 1) if first_ends_first else (1, 0):
            may_end[cause].set()
            fits[cause].result()
        threads = blas_threads()
    with original:
        assert threads == {2}


def test_a_killed_dask_worker_changes_nothing(client, tmp_path):
    class Fragile(Geweke):
        def compute(self, rows):
            with open(tmp_path / "calls", "ab", buffering=0) as calls:
                calls.write(b".")
                if calls.tell() == 150 and os.getpid() != parent:
                    (tmp_path / "killed").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
            return super().compute(rows)

    parent = os.getpid()
    test = partial(PermutationTest, method="shuffle", n_permutations=400)
    with joblib.parallel_config(backend="dask"):
        survived = test(Fragile(cause=0, effect=1), n_jobs=-1).fit(X)
    assert (tmp_path / "killed").exists()
    expected = test(Geweke(cause=0, effect=1)).fit(X)
    np.testing.assert_array_equal(survived.null_distribution_, expected.null_distribution_)


INTERRUPTED = """
import signal
from sklearn_causality import Geweke, PermutationTest, datasets
signal.signal(signal.SIGINT, signal.default_int_handler)
X = datasets.make_system("linear", 200_000).data
measure = Geweke(cause=0, effect=1, lags=1)
PermutationTest(measure, method="shuffle", n_permutations=10**6, n_jobs=2).fit(X)
"""


def test_ctrl_c_leaves_no_worker_and_no_file(tmp_path):
    environment = os.environ | {"JOBLIB_TEMP_FOLDER": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED], env=environment, stderr=subprocess.PIPE
    ) as run:
        watchdog = threading.Timer(60, run.kill)
        watchdog.start()
        while run.poll() is None and not any(path.is_file() for path in tmp_path.rglob("*")):
            time.sleep(0.1)
        # Interrupt in mid-run. joblib can leave its folder if hit while it first writes to it.
        caller = psutil.Process(run.pid)
        while run.poll() is None and sum(w.cpu_times().user > 2.5 for w in caller.children()) < 2:
            time.sleep(0.1)
        workers = caller.children(recursive=True)
        run.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in run.communicate()[1]
        watchdog.cancel()
    alive = psutil.wait_procs(workers, timeout=10)[1]
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_rows", [200, 21_000])
@pytest.mark.parametrize(
    "measure",
    [
        KernelGeweke(alpha=[0.1, 1], gamma=0.1, given=2, max_rank=300),
        HSNCIC(given=2, max_rank=60),
        HSIC(),
    ],
)
def test_array_api_devices(measure, n_rows):
    # This device refuses to mix with NumPy arrays or to be read as one, as a GPU does.
    values = make_nonlinear_chain(n_rows).data
    placed = array_api_strict.asarray(values, device=array_api_strict.Device("device1"))
    test = PermutationTest(clone(measure).set_params(cause=0, effect=1, lags=1))
    expected = clone(test).fit(values)
    with config_context(array_api_dispatch=True):
        test.fit(placed)
        assert Difference().fit_transform(placed).device == placed.device
        if hasattr(measure, "forecast"):
            forecasts = test.estimator_.forecast(placed)
            np.testing.assert_allclose(forecasts, expected.estimator_.forecast(values), atol=1e-6)
    assert (test.measure_, test.statistic_) == pytest.approx(
        (expected.measure_, expected.statistic_), 1e-6
    )
    assert test.pvalue_ == expected.pvalue_


def test_a_device_without_double_precision():
    single = X.astype(np.float32)
    placed = array_api_strict.asarray(single, device=array_api_strict.Device("no_float64"))
    with config_context(array_api_dispatch=True):
        found = PermutationTest(MEASURE).fit(placed)
    assert found.statistic_ == PermutationTest(MEASURE).fit(single).statistic_


@pytest.mark.parametrize("dispatch", [False, True])
def test_a_tensor_that_needs_gradients(dispatch):
    torch = pytest.importorskip("torch")
    with config_context(array_api_dispatch=dispatch):
        found = RollingWindow(MEASURE, window=100, step=50).fit(torch.tensor(X, requires_grad=True))
    np.testing.assert_allclose(
        found.measures_, RollingWindow(MEASURE, window=100, step=50).fit(X).measures_
    )
