"""Properties that hold for any input, on examples that are the same in every run."""

import csv
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import manticore as mc
from manticore.config.loading import config_text, config_values, load_config, validated
from manticore.presets import PRESETS
from manticore.tables import read_table
from support import COSMOLOGY, noise, paint

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.mark.slow
@seeded
@given(
    n=st.integers(2, 13),
    factor=st.integers(1, 3),
    assignment=st.sampled_from(["cic", "tsc"]),
    lattice=st.sampled_from(["centre", "node"]),
    amplitude=st.floats(0, 300),
)
def test_painting_is_the_direct_sum(n, factor, assignment, lattice, amplitude):
    options = {"particle_factor": factor, "assignment": assignment, "lattice": lattice}
    model = mc.ForwardModel(mc.Grid(n, 80.0), COSMOLOGY, mc.LPT(1), dtype="float64", **options)
    w = amplitude * noise(n)
    sites = (np.indices((n * factor,) * 3) + 0.5 * (lattice == "centre")) / factor
    cells = sites + model.particles(w)["displacement"] / model.grid.spacing
    np.testing.assert_allclose(1 + model(w), paint(cells, n, assignment), atol=1e-11)


KEYS = ["seed", "grid.n", "grid.box", "grid.centre", "survey", "survey.columns", "survey.filters"]
KEYS += ["survey.flux_bins.0", "survey.schechter.alpha", "sampler.stages", "galaxies.priors.alpha"]
VALUES = ["1", "-1", "0.5", "true", "none", "[]", "[1]", "{}", "{a=1}", "3 Mpc", "['1 Mpc']", "nan"]


@pytest.mark.slow
@settings(seeded, max_examples=300)
@given(
    preset=st.sampled_from(list(PRESETS)),
    key=st.sampled_from(KEYS),
    value=st.sampled_from(VALUES) | st.text(st.characters(codec="utf-8"), max_size=6),
)
def test_a_changed_config_is_refused_or_survives_being_written(preset, key, value):
    try:
        config = load_config(preset, [f"{key}={value}"])
    except mc.InputError:
        return
    assert validated(tomllib.loads(config_text(config_values(config)))) == config


NUMBERS = st.floats(-1e6, 1e6).filter(lambda x: x == 0 or abs(x) > 1e-300)
NAMES = st.text(st.sampled_from('ab Z,;"|=+é\n'), min_size=1, max_size=6).map("N{}x".format)


@pytest.mark.slow
@settings(seeded, max_examples=200)
@given(
    rows=st.lists(st.tuples(NAMES, NUMBERS, NUMBERS), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "My galaxies\n", "# a comment\n\n"]),
    case=st.sampled_from([str.lower, str.upper]),
)
def test_a_table_that_csv_writes_is_read_back(tmp_path_factory, rows, separator, title, case):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(title)
        csv.writer(file, delimiter=separator).writerows([map(case, ("name", "ra", "dec")), *rows])
    table, (names, ra, dec) = read_table(path, ["ra", "dec"]), zip(*rows, strict=True)
    assert table.texts("name") == [name.replace("\n", " ") for name in names]
    assert table.numbers("ra") == pytest.approx(ra, rel=1e-15)
    assert table.numbers("dec") == pytest.approx(dec, rel=1e-15)
