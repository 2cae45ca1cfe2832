import numpy as np
import pytest
from astropy.coordinates import SkyCoord

import manticore as mc
from manticore.analysis import ensemble
from manticore.analysis.landmarks import landmarks
from support import COSMOLOGY, noise_for, planted_run

GRID = mc.Grid(40, 160.0)
FRAMES = {"equatorial": "icrs", "galactic": "galactic", "supergalactic": "supergalactic"}


def in_icrs(frame, xyz):
    point = SkyCoord(*xyz, frame=FRAMES[frame], representation_type="cartesian")
    return point.icrs.cartesian.xyz.value


def squared_distance(centre):
    return ((GRID.positions(np.arange(GRID.size)) - centre) ** 2).sum(axis=1).reshape(GRID.shape)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(
    ("normal", "xyz"), [("x", (12, 30, -18)), ("y", (30, 12, -18)), ("z", (30, -18, 12))]
)
def test_a_peak_and_its_dot_lie_at_their_coordinates(frame, normal, xyz):
    centre = in_icrs(frame, xyz)
    slab = mc.Slice(frame=frame, normal=normal, offset=12, half_width=50, thickness=4)
    image = slab.image(np.exp(-squared_distance(centre) / 72), GRID, pixels=100)
    axis = np.arange(100) - 49.5
    middle = [np.average(axis, weights=image.sum(axis=other)) for other in (1, 0)]
    np.testing.assert_allclose(middle, [30, -18], atol=0.1)
    inside, dots = slab.project(np.array([centre, -centre, centre * np.nan]))
    assert inside.tolist() == [True, False, False]
    np.testing.assert_allclose(dots, [[30, -18]], atol=1e-9)


@pytest.mark.parametrize("thickness", [0, 30, 90])
def test_a_thick_slice_is_the_mean_through_it(thickness):
    slab = mc.Slice(frame="galactic", half_width=30, thickness=thickness)
    found = slab.image(squared_distance(np.zeros(3)), GRID, pixels=40).mean()
    across, of_interpolation = 2 * 60**2 / 12, GRID.spacing**2 / 2
    assert found == pytest.approx(across + thickness**2 / 12 + of_interpolation, abs=1)


def test_a_slice_does_not_wrap_round_the_box():
    image = mc.Slice(frame="equatorial", half_width=160, thickness=1e9).image(
        np.ones(GRID.shape), GRID, 4
    )
    np.testing.assert_array_equal(np.isfinite(image), np.pad(np.ones((2, 2), bool), 1))


@pytest.mark.parametrize(
    "settings", [{"frame": "ecliptic"}, {"normal": "xy"}, {"thickness": -1}, {"half_width": 0}]
)
def test_bad_slices(settings):
    with pytest.raises(mc.InputError, match=next(iter(settings))):
        mc.Slice(**{"half_width": 1} | settings)


def test_landmarks_lie_near_their_best_known_members():
    a3558 = SkyCoord("13h27m57s -31d29m32s").cartesian.xyz.value * COSMOLOGY.comoving_distance(
        0.049
    )
    places = landmarks()
    assert np.linalg.norm(places["Shapley Concentration"] - a3558) < 10
    assert np.linalg.norm(places["Perseus–Pisces"] - places["Perseus (A426)"]) < 15


@pytest.mark.slow
def test_a_plot_has_the_catalogue_and_keeps_names_as_text(known_run, tmp_path):
    sky = SkyCoord(l=[15, 15, 200], b=[0, 60, 1], unit="deg", frame="galactic").icrs
    rows = zip(sky.ra.deg, sky.dec.deg, [3000, 3000, -100], strict=True)
    (tmp_path / "mine.csv").write_text(
        "RA;Dec;V\n" + "".join("{};{};{}\n".format(*r) for r in rows)
    )
    points = mc.read_positions(tmp_path / "mine.csv", COSMOLOGY, {"cz": "v"})
    figure = mc.plot_slice(
        known_run,
        "void_probability",
        frame="galactic",
        catalogue=points,
        structures={"$x_": points[0]},
    )
    figure.savefig(tmp_path / "slice.png")
    axes = figure.axes[0]
    np.testing.assert_allclose(axes.collections[-1].get_offsets(), [[28.9, 7.75]], atol=0.1)
    assert "$x_" in [text.get_text() for text in axes.texts]
    assert axes.get_xlabel() == "GX [Mpc/h]"


@pytest.mark.slow
def test_infall_squeezes_a_peak_along_the_line_of_sight(tmp_path):
    white = noise_for(np.exp(-squared_distance(np.array([40, 0, 0])) / 200), GRID)
    real, shifted = ensemble.redshift_space_means(planted_run(tmp_path, GRID, [white], rsd=False))
    growth_rate = COSMOLOGY.omega_m**0.55
    assert shifted[30, 20, 20] / real[30, 20, 20] == pytest.approx(1 + growth_rate * 0.6, abs=0.1)
    assert shifted[34, 20, 20] < real[34, 20, 20]
