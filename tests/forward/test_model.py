"""How the forward model treats its callers."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import manticore as mc
from manticore.compiled import core
from support import COSMOLOGY, noise, relative_error

GRID = mc.Grid(10, 100.0)


@pytest.fixture
def model():
    return mc.ForwardModel(GRID, COSMOLOGY, mc.BullFrog(2), rsd=True)


def test_any_memory_layout_gives_the_same_result(model):
    w = noise(10).astype(np.float32)
    strided = np.repeat(w, 2, axis=2)[:, :, ::2]
    for variant in (strided, np.asfortranarray(w), w.astype(">f4"), w.astype(">f8"), w.tolist()):
        np.testing.assert_array_equal(model(variant), model(w))
        np.testing.assert_array_equal(model.vjp(w)[1](variant), model.vjp(w)[1](w))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.full(GRID.shape, np.nan), "NaN"),
        (np.full(GRID.shape, 1e300), "infinite"),
        (np.zeros(1000), "shape"),
        (np.zeros(GRID.shape, complex), "real"),
    ],
)
def test_bad_fields_are_refused(model, bad, message):
    for call in (model, model.vjp, model.fields, model.vjp(noise(10))[1]):
        with pytest.raises(mc.InputError, match=message):
            call(bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lattice": "center"}, "'centre'"),
        ({"assignment": "tcs"}, "'tsc'"),
        ({"particle_factor": 1.5}, "whole number"),
        ({"dtype": "float16"}, "dtype"),
        ({"device": "tpu"}, "device"),
        ({"scale_factor": 0.01}, "a_start"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(mc.InputError, match=message):
        mc.ForwardModel(GRID, COSMOLOGY, mc.BullFrog(), **options)


def test_a_model_too_large_for_the_machine_is_refused():
    with pytest.raises(mc.InputError, match="GiB of memory"):
        mc.ForwardModel(mc.Grid(100_000, 1000.0), COSMOLOGY, mc.LPT())
    with pytest.raises(mc.InputError, match="GiB of memory"):
        mc.ForwardModel(GRID, COSMOLOGY, mc.BullFrog(force_factor=1500))(noise(10))


def test_an_overflow_neither_crashes_nor_spoils_later_calls(model):
    w = noise(10)
    expected = model.vjp(w)[1](w)
    assert not np.isfinite(model.vjp(1e30 * w)[1](w)).all()
    np.testing.assert_array_equal(model.vjp(w)[1](w), expected)


def test_results_are_the_same_to_the_bit_on_any_number_of_threads():
    w, threads, results = noise(22), core.thread_count(), []
    for count in (1, 2, 3, 5):
        core.set_thread_count(count)
        model = mc.ForwardModel(
            mc.Grid(22, 80.0), COSMOLOGY, mc.COLA(3), rsd=True, assignment="tsc"
        )
        density, pullback = model.vjp(w)
        results.append(np.append([density, pullback(w)], model.isotropic.power(density)))
    core.set_thread_count(threads)
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


def test_python_threads_can_share_a_model(model):
    def gradient(seed):
        return model.vjp(noise(10, seed))[1](noise(10))

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(gradient, range(12))), [gradient(s) for s in range(12)]
        )


@pytest.mark.slow
def test_memory_stays_flat_over_a_thousand_models():
    def use(count):
        for _ in range(count):
            mc.ForwardModel(GRID, COSMOLOGY, mc.BullFrog(1)).vjp(w)[1](w)
        return psutil.Process().memory_info().rss

    w = noise(10)
    before = use(50)
    assert use(1000) - before < 10 * 2**20


def test_openmp_waits_briefly_unless_the_user_says_otherwise():
    def spin_count(**settings):
        inherited = {k: v for k, v in os.environ.items() if "OMP_" not in k}
        environment = inherited | settings | {"OMP_DISPLAY_ENV": "verbose"}
        command = [sys.executable, "-c", "import manticore.compiled"]
        shown = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
        return re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown)[:1] or pytest.skip(
            "needs GCC's OpenMP"
        )

    assert spin_count() == ["1000"]
    assert spin_count(GOMP_SPINCOUNT="77") == ["77"]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_generic_build_agrees(tmp_path, dtype):
    script = f"""
import sys, numpy as np, manticore as mc
model = mc.ForwardModel(mc.Grid(13, 90.0), mc.Cosmology.named("des-y3"), mc.COLA(3),
                        rsd=True, assignment="tsc", dtype="{dtype}")
density, pullback = model.vjp(np.random.default_rng(0).standard_normal((13, 13, 13)))
np.save(sys.argv[1], [density, pullback(density)])
print(mc.compiled.core.__name__)
"""
    for name in ("generic", "best"):
        command = [sys.executable, "-c", script, tmp_path / name]
        output = subprocess.check_output(
            command, env=os.environ | {"MANTICORE_SIMD": name}, text=True
        )
        assert name == "best" or output.strip().endswith("generic")
    error = relative_error(np.load(tmp_path / "generic.npy"), np.load(tmp_path / "best.npy"))
    assert error < (1e-4 if dtype == "float32" else 1e-12)
