import pkgutil

import healpy
import numpy as np
import pytest
from astropy.coordinates import SkyCoord

import manticore as mc
from manticore.analysis import cosmography
from manticore.analysis.radial import RadialShells
from manticore.runs.convergence import Mixing, pressed_parameters

GRID = mc.Grid(40, 200.0)
COMA = SkyCoord(194.95, 27.98, unit="deg")  # supergalactic (89.6°, 8.3°); Galactic (58.1°, 88.0°)


@pytest.fixture
def peak():
    field = np.zeros(GRID.size)
    field[GRID.voxels(70 * COMA.cartesian.xyz.value)] = 1
    return field.reshape(GRID.shape)


def test_the_supergalactic_plane_has_its_axes_the_right_way_round():
    x, y = (
        SkyCoord(lon, 0, unit="deg", frame="supergalactic").icrs.cartesian.xyz.value
        for lon in (0, 90)
    )
    ramp = (GRID.positions(np.arange(GRID.size)) @ (x + 10 * y)).reshape(GRID.shape)
    image = cosmography.Slice(half_width=40).image(ramp, GRID, pixels=2)
    np.testing.assert_allclose(image, [[-220, 180], [-180, 220]], atol=1e-9)


def test_a_peak_is_found_at_its_distance_and_on_its_side_of_the_sky(peak):
    assert RadialShells(GRID, [0, 60, 80, 200], into_corners=True).sums(peak).tolist() == [0, 1, 0]
    pixel = cosmography.sky_sums(peak, GRID, "galactic", 8).argmax()
    assert healpy.pix2ang(8, pixel, lonlat=True)[1] > 80
    towards = COMA.cartesian.xyz.value
    here, opposite = cosmography.shell(peak, GRID, np.array([towards, -towards]), 60, 80)
    assert here > opposite == 0


@pytest.mark.slow
def test_only_long_mixed_chains_count_as_converged():
    draws = np.random.default_rng(0).standard_normal((2, 400, 30))
    assert Mixing.of("", draws).converged
    assert not Mixing.of("", draws[:, :20]).converged
    draws[0, :, :3] += 2
    assert not Mixing.of("", draws).converged


def test_a_parameter_at_its_bound_in_one_chain_is_noticed():
    parameter = mc.Parameter("alpha", centre=1.0, width=1.0, low=0.0, high=4.0)
    draws = np.ones((2, 10, 3))
    draws[1, :, 1], draws[:, :, 2] = 0.002, 3.9
    assert pressed_parameters({"alpha": draws}, [parameter]) == [("alpha", 1), ("alpha", 2)]


@pytest.mark.parametrize(
    "name",
    [
        "radial.RadialShells",
        "cosmography.shell",
        "ensemble.noise_statistics",
        "ensemble.clustering",
        "ensemble.random_boxes",
        "ensemble.formation_history",
        "clusters.Clusters",
        "web.Web",
    ],
)
def test_names_stay_at_their_released_paths(name):
    assert callable(pkgutil.resolve_name(f"manticore.analysis.{name.replace('.', ':')}"))
