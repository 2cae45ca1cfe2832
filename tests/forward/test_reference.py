"""Against the outputs of pmwd, JaxPM, DISCO-DJ and BORG, in `reference` beside $MANTICORE_DATA."""

import numpy as np
import pytest

import manticore as mc
from support import COSMOLOGY, noise_for, relative_error, wavevectors

GRID = mc.Grid(32, 250.0)


@pytest.fixture
def load(data_folder):
    folder = data_folder.parent / "reference"
    if not folder.is_dir():
        pytest.skip(f"needs other codes' outputs in {folder}")
    return lambda name: np.load(folder / name)


@pytest.fixture
def borg(load, tmp_path):
    """BORG's arrays, and a maker of models with its spectrum."""
    arrays = load("borg_box250.npz")
    np.savetxt(tmp_path / "power.txt", np.c_[arrays["k_table"], arrays["pk_table"]])
    cosmology = mc.Cosmology.named("planck-2013", spectrum=tmp_path / "power.txt", sigma8=None)

    def model(order=1, **options):
        return mc.ForwardModel(
            GRID, cosmology, mc.LPT(order), lattice="node", dtype="float64", **options
        )

    return arrays, model, noise_for(arrays["delta_linear"], GRID, cosmology)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", [1, 2])
def test_displacements_match_pmwd(load, order, dtype):
    arrays = load("pm_box250.npz")
    model = mc.ForwardModel(GRID, COSMOLOGY, mc.LPT(order), lattice="node", dtype=dtype)
    displacement = model.particles(noise_for(arrays["delta_lin"], GRID))["displacement"]
    assert relative_error(np.moveaxis(displacement, 0, -1), arrays[f"psi_{order}lpt_pmwd"]) < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gravity", "from_jaxpm"),
    [
        (mc.BullFrog(100, 2, 0.02), 1e-3),
        (mc.COLA(100, 2, 0.02), 1.3e-3),
        (mc.Leapfrog(400, 2, 0.02), 2.4e-3),
    ],
)
def test_particle_mesh_matches_jaxpm_and_discodj(load, gravity, from_jaxpm):
    arrays = load("pm_box250.npz")
    density = mc.ForwardModel(GRID, COSMOLOGY, gravity, lattice="node")(
        noise_for(arrays["delta_lin"], GRID)
    )
    for code, bound in (("jaxpm", from_jaxpm), ("discodj", 4e-3)):
        assert relative_error(density, arrays[f"delta_pm_fd4_shift_{code}"]) < bound


def test_linear_field_and_spectrum_match_borg(borg):
    arrays, model, _ = borg
    difference = np.fft.fftn(
        model().initial_density(arrays["white_noise"]) - arrays["delta_linear"]
    )
    difference[::16, ::16, ::16] = 0  # BORG drops the self-conjugate modes
    assert np.linalg.norm(difference) < 1e-3 * np.linalg.norm(np.fft.fftn(arrays["delta_linear"]))
    ours = mc.Cosmology.named("planck-2013").linear_power(arrays["k_table"])
    np.testing.assert_allclose(ours, arrays["pk_table"], rtol=0.01)


def test_densities_match_borg(borg):
    arrays, model, noise = borg
    assert relative_error(model()(noise), arrays["delta_lpt"]) < 1e-13
    assert relative_error(model(particle_factor=2)(noise), arrays["delta_lpt_ss2"]) < 1e-13
    inside = (slice(4, -4),) * 3  # BORG wraps particles before it takes their line of sight
    assert relative_error(model(rsd=True)(noise)[inside], arrays["delta_lpt_rsd"][inside]) < 5e-10
    # BORG keeps ik at Nyquist in the second-order source, and has D₂ = −3/7.
    assert relative_error(model(order=2)(noise), arrays["delta_2lpt"]) < 0.06


def test_gradient_matches_borg_off_the_nyquist_planes(borg):
    arrays, model, noise = borg
    gradient = model().vjp(noise)[1](arrays["cotangent"])
    kept = (abs(wavevectors(GRID)) < 0.999 * np.pi / GRID.spacing).all(axis=0)
    assert relative_error(np.fft.fftn(gradient)[kept], np.fft.fftn(arrays["grad_lpt"])[kept]) < 1e-5
