import itertools
from dataclasses import replace

import numpy as np
import pytest
from astropy import units

import manticore as mc
from manticore.analysis.clusters.counterparts import find_counterparts, match
from manticore.analysis.clusters.significance import Calibration, Significance
from manticore.cosmology.halo_model import m200c_from_m500c, tinker_abundance
from manticore.survey.sky import angles, unit_vectors
from support import COSMOLOGY, random_haloes

BOX = 400.0
CONTROLS = [random_haloes(1500, BOX, seed) for seed in range(3)]


@pytest.fixture(scope="module")
def significance():
    return Significance(CONTROLS, COSMOLOGY)


def test_p_values_of_unclustered_haloes_are_poissons(significance):
    r, mass = np.array([[0.5], [5], [15], [30]]), np.array([1e14, 1.7e14, 3e14])
    expected = 1 - np.exp(-4 / 3 * np.pi * r**3 * 1500 / BOX**3 * (1e14 / mass) ** 2)
    np.testing.assert_allclose(significance(r, mass), expected, rtol=0.08)


@pytest.mark.slow
def test_p_values_of_clustered_haloes_are_the_share_of_random_points():
    parents, rng = random_haloes(300, BOX, 0), np.random.default_rng(1)
    haloes = random_haloes(1800, BOX, 2)
    haloes = replace(haloes, position=parents.position.repeat(6, 0) + rng.normal(0, 5, (1800, 3)))
    points, p = rng.uniform(0, BOX, (200_000, 3)), Significance([haloes], COSMOLOGY)
    for mass, r in itertools.product((1e14, 2.2e14), (9, 17, 40)):
        share = (haloes[haloes.m200c >= mass].tree().query(points)[0] < r).mean()
        assert p(r, mass) == pytest.approx(share, rel=0.08)
    assert p(17, 1e14) < 0.6 * (1 - np.exp(-4 / 3 * np.pi * 17**3 * 1800 / BOX**3))


@pytest.mark.slow
def test_a_halo_heavier_than_any_control_gets_tinkers_abundance():
    light = CONTROLS[0][CONTROLS[0].m200c < 5e14]
    expected = 4 / 3 * np.pi * 2**3 * tinker_abundance(COSMOLOGY, 3e15)
    assert Significance([light], COSMOLOGY)(2, 3e15) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("rule", "total"), [("product", np.prod), ("sum", np.sum)])
def test_matching_is_one_to_one_and_the_best_of_all(significance, rule, total):
    haloes = random_haloes(7, 30.0, 5)
    haloes = replace(haloes, box=BOX, position=haloes.position + BOX / 2)
    positions = np.random.default_rng(0).normal(0, 3, (4, 3)) - BOX / 2  # beyond the corner
    apart = np.linalg.norm(positions[:, None] + BOX - haloes.position, axis=-1)
    p = significance(apart, haloes.m200c)
    best = min(itertools.permutations(range(7), 4), key=lambda rows: total(p[range(4), rows]))
    assert len(set(p.argmin(axis=1))) < 4
    rows, values = match(positions, haloes, significance, rule)
    assert tuple(rows) == best
    np.testing.assert_allclose(values, p[range(4), best])

    rows, values = match(positions, haloes[:2], significance)
    assert (np.sort(rows) == [-1, -1, 0, 1]).all()
    assert (values[rows < 0] == 1).all()


def test_a_cluster_keeps_its_own_halo_from_one_that_has_none(significance):
    positions = np.array([[0.0, 0, 0], [60, 0, 0]])
    at, masses = np.array([[0.5, 0, 0], [-13, 0, 0]]), np.array([1e15, 1.2e14])
    haloes = mc.Haloes(BOX, at, 0 * at, masses, masses)
    assert match(positions, haloes, significance)[0].tolist() == [0, 1]
    assert match(positions, haloes, significance, "sum")[0].tolist() == [1, 0]
    assert match(at, haloes, significance)[1].tolist() == [0, 0]


@pytest.mark.slow
def test_planted_counterparts_and_a_null():
    clusters = mc.Clusters.at(["A", "B"], [30, 200], [0, -40], COSMOLOGY, distance=[60, 90])
    samples = []
    for index in range(10):
        haloes = random_haloes(1500, BOX, 10 + index)
        haloes = haloes[haloes.m200c < 6e14]
        if index < 8:
            direction = unit_vectors(30, 1.0)
            haloes.position[5], haloes.velocity[5] = (
                61 * direction,
                400 * direction + [-100, 173.2, 0],
            )
            haloes.m200c[5] = (8 + index) * 1e14
        samples.append(haloes)
    found = find_counterparts(clusters, samples, CONTROLS, COSMOLOGY)

    assert (found.halo[:8, 0] == 5).all()
    assert found.detection_rates(1e-4)[:, 0].tolist() == [0.8, 0]
    np.testing.assert_allclose(found.offset[:8, 0], 1)
    np.testing.assert_allclose(found.distance[:8, 0], 61)
    hubble = 6100 * (1 + 0.75 * 0.306 * 6100 / 299792)
    np.testing.assert_allclose(found.cz[:8, 0], hubble + 400 * (1 + hubble / 299792), atol=2)
    assert not found.detected[8:, 0].any()
    np.testing.assert_allclose(found.percentiles("m200c")[0], [8.7e14, 11.5e14, 14.3e14])
    assert found.percentiles("p_value")[0, 2] > 0.02

    assert found.chance_rates()[0] == pytest.approx(0.023, rel=0.25)


def clumped_haloes(seed):
    """In clumps of three, with a tail of masses that two controls do not span."""
    haloes, rng = random_haloes(240, 220.0, seed), np.random.default_rng([seed, 1])
    places = haloes.position[:80].repeat(3, 0) + rng.normal(0, 6, (240, 3))
    return replace(haloes, position=places)


@pytest.mark.slow
def test_chance_matches_in_other_boxes_pass_as_often_as_their_p_says():
    rng = np.random.default_rng(0)
    clusters = mc.Clusters(tuple("ABCDEFGHIJKLMN"), rng.uniform(-110, 110, (14, 3)), np.zeros(14))
    boxes = [clumped_haloes(seed) for seed in range(1000)]
    found = find_counterparts(clusters, boxes[2:], boxes[:2], COSMOLOGY)
    for p, tolerance in {0.023: 0.2, 0.00135: 0.6}.items():  # 320 and 19 matches
        assert (found.p_value <= p).mean() == pytest.approx(p, rel=tolerance)
    # Poor matches pass less often than that, since the clusters then vie for the same haloes.
    assert 0.15 < (found.p_value <= 0.2).mean() < 0.2


@pytest.mark.slow
def test_the_least_p_values_are_the_volumes_around_the_haloes(significance):
    # The k-th heaviest of a box passes in a share p/k of it, and the shares add.
    trials = np.sum(1 / np.arange(1, 1501))
    calibrated = Calibration(significance, CONTROLS)
    assert calibrated(np.array(1e-7)) == pytest.approx(1e-7 * trials, rel=0.1)
    assert (np.diff(calibrated(np.geomspace(1e-9, 1, 300))) >= 0).all()

    none = [CONTROLS[0][:0]]
    p = np.array([1e-5, 0.3, 1])
    np.testing.assert_allclose(Calibration(Significance(none, COSMOLOGY), none)(p), p)


def test_the_nearby_clusters_are_where_the_sky_has_them():
    nearby = mc.nearby_clusters()
    ra, dec = angles(nearby.position)
    known = {
        "virgo cluster": (187.7, 12.4),
        "Abell 1656": (194.95, 27.98),
        "PERSEUS": (49.95, 41.5),
    }
    for name, place in zip(nearby.find(known), known.values(), strict=True):
        index = nearby.names.index(name)
        np.testing.assert_allclose((ra[index], dec[index]), place, atol=0.15)
    hubble = 100 * np.linalg.norm(nearby.position, axis=1)
    np.testing.assert_allclose(nearby.cz, hubble, atol=500)
    assert nearby.masses_of("Coma (A1656)")[0].m200c == pytest.approx(11.36e14 * 0.681)


def test_names_match_as_people_write_them():
    nearby = mc.nearby_clusters()
    asked = ["A0119", "ACO 2199", "Hercules (Abell 2147)", "Fornax", "coma "]
    assert nearby.find(asked) == [
        "Abell 119",
        "Hercules (A2199)",
        "Hercules (A2147)",
        None,
        "Coma (A1656)",
    ]
    assert nearby.find(["Hercules (A2151)", "A3558 (Shapley)"]) == [None, None]
    with pytest.raises(mc.InputError, match="could be any of"):
        nearby.find(["Hercules"])


@pytest.mark.parametrize(
    "text",
    [
        "name,m200c\nComa,11.5\nAbell 119,7.5\nFornax,1\n",
        "Masses\n\nNAME;M200c\nComa;11,5\n;\nAbell 119;7,5\nFornax;1\n",
        '\ufeffm200c\tName\r\n11.5\tComa\r\n7.5\t"Abell 119"\r\n1\tFornax\r\n',
        "# name m200c\nComa 11.5\nA119 7.5\nFornax 1\n",
        "name,m200c,m500c\nComa,11.5,\nLeo,,\nAbell 119,7.5,1\nFornax,1,\n",
    ],
)
def test_tables_of_masses_as_people_save_them(text, tmp_path):
    (tmp_path / "m.txt").write_text(text, encoding="utf-8")
    found, unknown = mc.read_masses(tmp_path / "m.txt", mc.nearby_clusters(), COSMOLOGY, unit=1e14)
    assert [(x.cluster, x.m200c) for x in found] == [
        ("Coma (A1656)", 11.5e14),
        ("Abell 119", 7.5e14),
    ]
    assert unknown == ["Fornax"]


def test_masses_are_converted_with_their_errors(tmp_path):
    path, nearby = tmp_path / "m.csv", mc.nearby_clusters()
    path.write_text("name,MSZ,error,low,high,method\nComa,7e14,1e14,,,SZ\nLeo,2e14,,1e14,4e14,\n")
    coma, leo = mc.read_masses(path, nearby, COSMOLOGY, {"m500c": "msz"})[0]
    expected = m200c_from_m500c(COSMOLOGY, 0.681e14 * np.array([7, 6, 8, 2, 1, 4]))
    np.testing.assert_allclose(
        [coma.m200c, coma.low, coma.high, leo.m200c, leo.low, leo.high], expected
    )
    assert (coma.method, leo.method) == ("SZ", "observed")
    assert 1.35 < coma.m200c / (0.681 * 7e14) < 1.55

    for text, message in {
        "name,m200c\nComa,11.5\n": "Check the mass unit",
        "name,mass\nComa,1e15\n": "no column m200c or m500c",
        "name,m200c,low,high\nComa,1e15,1e14,2e14\n": "do not enclose",
    }.items():
        path.write_text(text)
        with pytest.raises(mc.InputError, match=message):
            mc.read_masses(path, nearby, COSMOLOGY)


def test_clusters_take_quantities_and_name_those_with_no_place():
    z = np.ma.array([0.02, -1, 0.03, 0.02], mask=[0, 0, 1, 0])
    distance = [np.nan, np.nan, np.nan, 0.1] * units.Gpc
    ra = [6, 1, 2, 12] * units.hourangle
    found = mc.Clusters.at(list("ABCD"), ra, np.zeros(4), COSMOLOGY, z=z, distance=distance)
    assert (found.names, found.unplaced) == (("A", "D"), ("B", "C"))
    np.testing.assert_allclose(found.position, [[0, 59.68, 0], [-68.1, 0, 0]], atol=0.01)


def test_a_list_of_clusters(tmp_path):
    path = tmp_path / "c.csv"
    path.write_text("Name,RA,Dec,z,distance\n007,90,0,0.02,100\n,0,90,0.03,\n")
    by_redshift = mc.read_clusters(path, COSMOLOGY)
    assert by_redshift.names == ("007", "Row 2")
    np.testing.assert_allclose(by_redshift.position, [[0, 59.68, 0], [0, 0, 89.31]], atol=0.01)
    by_distance = mc.read_clusters(path, COSMOLOGY, distance_unit=0.681)
    np.testing.assert_allclose(by_distance.position, [[0, 68.1, 0], [0, 0, 89.31]], atol=0.01)
    np.testing.assert_allclose(by_distance.cz, [5995.8, 8993.8], atol=0.1)

    for text, message in {
        "name,ra,dec,z\nA,1,2,0.02\nA,3,4,0.02\n": "More than one cluster is called 'A'",
        "name,ra,dec,z\nA,1,2,-1\nB,3,4,\n": "No cluster has a possible",
        "name,ra,dec,z\nA,1,2,7000\n": "not cz",
    }.items():
        path.write_text(text)
        with pytest.raises(mc.InputError, match=message):
            mc.read_clusters(path, COSMOLOGY)
