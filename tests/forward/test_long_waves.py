"""Long waves and the transport of noise, against closed forms, FFTs and dense matrices."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import spherical_jn

import manticore as mc
from manticore.analysis.statistics.unresolved import linear_bulk_flow
from manticore.devices import get_device
from manticore.forward.long_waves import SOFTENING, WIDENING, Flow, FlowOnNodes, WideBox
from manticore.forward.transport import transported
from manticore.fourier import Isotropic
from manticore.parallel import ALONE
from manticore.separable import LongestModes
from support import COSMOLOGY, noise, relative_error, wavevectors

CPU = get_device("cpu")
GRID, REACH = mc.Grid(16, 200.0), 6
BOX = WideBox(GRID, COSMOLOGY, REACH)


def on_nodes(axis, centre=(0, 0, 0)):
    return FlowOnNodes(BOX.k, [axis] * 3, np.array(centre), CPU, np.float64)


def test_a_uniform_shift_moves_noise_by_whole_voxels():
    w, shift = noise(9), np.broadcast_to(np.reshape([2.0, 0.0, -1.0], (3, 1, 1, 1)), (3, 9, 9, 9))
    moved = transported(Isotropic(9, np.float64, CPU), w, shift)
    np.testing.assert_allclose(moved, np.roll(w, (-2, 1), axis=(0, 2)), atol=1e-6)


def test_transport_is_the_exponential_of_its_dense_generator_and_keeps_the_norm():
    n = 7
    w, shift = noise(n), np.array([noise(n, seed) for seed in (1, 2, 3)])
    k = 2j * np.pi * np.fft.fftfreq(n)
    slope, unit = np.fft.ifft(k[:, None] * np.fft.fft(np.eye(n), axis=0), axis=0).real, np.eye(n)
    generator = 0
    for axis, u in enumerate(shift.reshape(3, -1)):
        x, y, z = (slope if a == axis else unit for a in range(3))
        derivative = np.kron(x, np.kron(y, z))
        generator += (u[:, None] * derivative + derivative * u) / 2
    moved = transported(Isotropic(n, np.float64, CPU), w, shift)
    np.testing.assert_allclose(moved.ravel(), expm(generator) @ w.ravel(), atol=1e-5)
    assert np.linalg.norm(moved) == pytest.approx(np.linalg.norm(w), rel=1e-6)


def test_the_periodic_potential_gives_the_models_linear_fields():
    longest = LongestModes(GRID.n, REACH, ALONE)
    w = longest.adjoint(noise(2 * REACH + 1), np.zeros(1))
    flow = on_nodes(GRID.axis)(BOX.periodic(longest(w)))
    model = mc.ForwardModel(GRID, COSMOLOGY, mc.LPT(1), lattice="node", dtype="float64")
    assert relative_error(flow.density, model.initial_density(w)) < 1e-8
    assert relative_error(np.array(flow.displacement), model.particles(w)["displacement"]) < 1e-8


def test_crowding_is_minus_the_divergence_of_the_radial_displacement():
    potential, step, centre = BOX.periodic(noise(2 * REACH + 1)), 1e-3, (5.0, -20.0, 12.0)
    nodes = on_nodes(7 + step * np.arange(-1, 2), centre)
    flow, x = nodes(potential), np.array(np.broadcast_arrays(*nodes.positions))
    radial = x * (x * flow.displacement).sum(axis=0) / ((x**2).sum(axis=0) + SOFTENING**2)
    divergence = sum(np.gradient(radial[a], step, axis=a)[1, 1, 1] for a in range(3))
    assert flow.crowding[1, 1, 1] == pytest.approx(-divergence, rel=1e-5)


def test_the_flows_adjoint_is_its_transpose():
    nodes, potential = on_nodes(GRID.axis, (5, -20, 12)), noise(len(BOX.k))
    first, second, *rest = (noise(GRID.n, seed) for seed in range(5))
    flow = nodes(potential)
    forwards = np.vdot([flow.density, flow.crowding, *flow.displacement], [first, second, *rest])
    assert np.vdot(nodes.adjoint(Flow(first, rest, second)), potential) == pytest.approx(forwards)


def test_noise_in_the_box_pulls_from_beyond_it_as_in_a_padded_box():
    fine, longest = mc.Grid(32, GRID.box), LongestModes(32, REACH, ALONE)
    w = np.exp(-(fine.radii() ** 2) / (2 * 20.0**2))
    wide = mc.Grid(WIDENING * fine.n, WIDENING * fine.box)
    k = wavevectors(wide)
    length = np.maximum(np.linalg.norm(k, axis=0), 1e-6)
    modes = np.fft.fftn(np.pad(w, (wide.n - fine.n) // 2))
    modes *= np.sqrt(COSMOLOGY.linear_power(length) / wide.spacing**3) * 1j * k[0] / length**2
    expected = np.fft.ifftn(modes).real[:, wide.n // 2, wide.n // 2]

    inner, none = longest(w), np.zeros(BOX.outer_shape)
    line = FlowOnNodes(BOX.k, [wide.axis, np.zeros(1), np.zeros(1)], np.zeros(3), CPU, np.float64)
    periodic, within, beyond = (
        line.displacement(potential)[0].ravel()
        for potential in (
            BOX.periodic(inner),
            BOX.periodic(inner) + BOX.correction(inner, none),
            BOX.wide(inner, none),
        )
    )
    inside, outside = abs(wide.axis) < 90, abs(abs(wide.axis) - 135) < 20
    assert relative_error(within[inside], expected[inside]) < 0.04
    assert relative_error(periodic[inside], expected[inside]) > 0.08
    assert relative_error(beyond[outside], expected[outside]) < 0.4


@pytest.mark.parametrize("radius", [30.0, 80.0])
def test_spheres_have_the_bulk_flow_and_mean_density_of_an_infinite_universe(radius):
    def window(k):
        x = np.maximum(k * radius, 1e-9)
        return 3 * spherical_jn(1, x) / x

    def deviation(by_potential):
        by_inner, by_outer = BOX.correction_adjoint(by_potential)
        by_inner += BOX.periodic_adjoint(by_potential)
        return np.hypot(np.linalg.norm(by_inner), np.linalg.norm(by_outer))

    components = np.array(np.meshgrid(BOX.k, BOX.k, BOX.k, indexing="ij"))
    length, k = np.linalg.norm(components, axis=0), np.geomspace(1e-5, 5, 5000)
    variance = np.trapezoid(COSMOLOGY.linear_power(k) * (k * window(k)) ** 2, k) / (2 * np.pi**2)
    assert deviation(length**2 * window(length)) == pytest.approx(variance**0.5, rel=0.04)
    speed = 100 * COSMOLOGY.growth.rates(1.0)[0] * deviation(components[0] * window(length))
    assert speed == pytest.approx(linear_bulk_flow(COSMOLOGY, radius), rel=0.02)
