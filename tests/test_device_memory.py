"""What stays on a device, what it has room for, and what happens without one."""

import ctypes
import gc
import os
import subprocess
import sys

import pytest

import manticore as mc
from device_support import DUST, SAMPLERS, need_gpu, posterior_on
from manticore import devices
from manticore.ares import large_scales
from manticore.parallel import ALONE
from manticore.randomness import stream
from manticore.runs.chain import Chain
from manticore.runs.observables import Observables
from manticore.sampling import MoveOptions, Phase, Turn
from manticore.sampling.schemes import moves_of
from support import COSMOLOGY, masked_survey, noise, relative_error


def watch_copies(card, sizes, monkeypatch):
    """Appends the size of each array that goes to or from the host."""
    upload, to_host = card.upload, card.to_host
    monkeypatch.setattr(card, "to_host", lambda x: sizes.append(x.size) or to_host(x))
    monkeypatch.setattr(
        card, "upload", lambda x: sizes.append(0 if card.owns(x) else x.size) or upload(x)
    )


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

    moves = moves_of(
        sampler, posterior, MoveOptions(True, plan.parameter_trajectories, plan.ridges)
    )

    def advance(phase):
        turn = Turn(stream(0, "test", chain.iteration), phase)
        chain.advance(0, posterior, moves, turn, observables)

    advance(Phase.LEARNING)
    while sampler.preconditioned and not chain.states["field"].learnt.information:
        advance(Phase.LEARNING)
    advance(phase)
    chain.save(tmp_path, {}, ALONE)
    chain = Chain.load(tmp_path, 0, posterior, moves)
    watch_copies(card, sizes, monkeypatch)
    advance(phase)
    assert card.owns(chain.place.position)
    assert 0 < max(sizes) < 16**3 / 2


def test_no_field_crosses_to_the_host_in_the_sweeps_of_ares(device, monkeypatch):
    monkeypatch.setattr(large_scales, "COARSE_GRID", 8)
    ares, sizes = mc.Ares(masked_survey(16), device=device), []
    moves, card = mc.Messenger(6).moves(ares, MoveOptions()), ares.model.device
    chain, observables = Chain.start(0, ares, mc.Plan()), Observables(ares)
    turn = Turn(stream(0, "test"), Phase.LEARNING)
    chain.advance(0, ares, moves, turn, observables)
    watch_copies(card, sizes, monkeypatch)
    chain.advance(0, ares, moves, turn, observables)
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


def bytes_in_use(card):
    """By the card's own count; or for the emulated one, by glibc's."""
    if card.name == "cuda":
        card.xp.get_default_memory_pool().free_all_blocks()
        return -card.core.memory()[0]
    if not (count := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        pytest.skip("needs glibc to count the memory in use")
    fields = [("sizes", ctypes.c_size_t * 10)]
    count.restype = type("Counts", (ctypes.Structure,), {"_fields_": fields})
    sizes = count().sizes
    return sizes[4] + sizes[7]  # in mapped blocks, and in the heap


@pytest.mark.parametrize("fields", [["density"], ["density", "velocity", "tidal_squared"]], ids=len)
@pytest.mark.parametrize(("n", "dtype"), [(16, "float32"), (12, "float32"), (12, "float64")])
def test_a_gradient_uses_about_the_memory_that_its_model_states(device, n, dtype, fields):
    n *= 8 if device == "cuda" else 1  # a card counts in pages of megabytes
    options = {"particle_factor": 2, "rsd": True, "dtype": dtype, "device": device}
    model = mc.ForwardModel(mc.Grid(n, 681.0), COSMOLOGY, mc.COLA(3, 4), **options)
    w, wanted = noise(n), [mc.Painted(name, "observed") for name in fields]

    def differentiate(model):
        painted, pullback = model.paint(w, wanted)
        pullback(painted)
        gc.collect()

    differentiate(model.replace())  # so that lazy imports and caches do not count
    gc.collect()
    before = bytes_in_use(model.device)
    differentiate(model)
    assert 0.6 < (bytes_in_use(model.device) - before) / model.bytes_for(wanted) < 1.05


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
