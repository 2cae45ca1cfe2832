"""What stays on a device, what it has room for, and what happens without one."""

import gc
import os
import subprocess
import sys

import pytest

import manticore as mc
from device_support import DUST, SAMPLERS, need_gpu, posterior_on
from manticore import devices
from manticore.parallel import ALONE
from manticore.randomness import stream
from manticore.runs.chain import Chain
from manticore.runs.observables import Observables
from manticore.sampling import Phase
from manticore.sampling.plain import Iteration
from support import COSMOLOGY, noise, relative_error


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*SAMPLERS, "every voxel"])
@pytest.mark.parametrize("phase", [Phase.LEARNING, Phase.SAMPLING], ids=["learning", "sampling"])
def test_no_field_crosses_to_the_host_in_an_iteration(
    device, kind, phase, mock_survey, monkeypatch, tmp_path
):
    """But for the few that end in a new fit of the preconditioner."""
    laws = {"bias": mc.PowerLaw(), "likelihood": mc.Poisson(), "foregrounds": [DUST]}
    posterior = posterior_on(device, mock_survey, "float32", **({} if kind in SAMPLERS else laws))
    sampler, sizes = SAMPLERS.get(kind, SAMPLERS["mclmc"]), []
    plan, card = (
        mc.Plan(parameter_trajectories=int(kind in SAMPLERS), ridges=["alpha"]),
        posterior.model.device,
    )
    chain, observables = Chain.start(0, posterior, plan), Observables(posterior)

    def advance(phase):
        rng, stage = stream(0, "test", chain.iteration), mc.Stage(posterior, 1.0)
        chain.advance(0, Iteration(stage, sampler, plan, phase, rng, lambda: None), observables)

    while sampler.preconditioned and "pyramid" not in chain.state.memory:
        advance(Phase.LEARNING)
    advance(phase)
    chain.save(tmp_path, {}, ALONE)
    chain = Chain.load(tmp_path, 0, ALONE, card)
    upload, to_host = card.upload, card.to_host
    monkeypatch.setattr(card, "to_host", lambda x: sizes.append(x.size) or to_host(x))
    monkeypatch.setattr(
        card, "upload", lambda x: sizes.append(0 if card.owns(x) else x.size) or upload(x)
    )
    advance(phase)
    assert card.owns(chain.state.position)
    assert 0 < max(sizes) < 16**3 / 2


def test_a_job_too_large_for_the_card_is_refused(device):
    gravity = mc.BullFrog(force_factor=500)
    with pytest.raises(mc.InputError, match="GiB of memory"):
        mc.ForwardModel(mc.Grid(16, 100.0), COSMOLOGY, gravity, device=device)(noise(16))


@pytest.fixture
def card():
    need_gpu()
    card = devices.get_device("cuda")
    gc.collect()
    card.xp.get_default_memory_pool().free_all_blocks()
    return card


@pytest.mark.parametrize(("n", "dtype"), [(128, "float32"), (96, "float32"), (128, "float64")])
def test_cuda_uses_about_the_memory_that_a_model_states(card, n, dtype):
    options = {"particle_factor": 2, "rsd": True, "dtype": dtype, "device": "cuda"}
    model = mc.ForwardModel(mc.Grid(n, 681.0), COSMOLOGY, mc.COLA(3, 4), **options)
    w, free = card.upload(noise(n).astype(dtype)), card.core.memory()[0]
    model.vjp(w)[1](w)
    assert 0.6 < (free - card.core.memory()[0]) / model.bytes < 1.05


def test_cuda_fits_the_tape_to_free_memory_and_takes_back_what_cupy_holds(card):
    def model():
        return mc.ForwardModel(mc.Grid(128, 400.0), COSMOLOGY, mc.BullFrog(40), device="cuda")

    w, roomy, left = noise(128), model(), 3 * 2**30
    ballast = card.empty((card.core.memory()[0] - left,), "uint8")
    cramped = model()
    assert cramped.bytes < left < roomy.bytes
    gradient = card.to_host(cramped.vjp(w)[1](w))
    del ballast  # which stays in CuPy's pool
    assert relative_error(gradient, card.to_host(roomy.vjp(w)[1](w))) < 0.05


@pytest.mark.slow
def test_a_missing_gpu_is_an_error_before_any_work(tmp_path):
    command = [sys.executable, "-m", "manticore", "run", "2mpp-quick", "--out", tmp_path / "run"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(
        [*command, "--set", "device=cuda"], env=hidden, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: The device 'cuda' was asked for, but")
    assert not (tmp_path / "run").exists()
