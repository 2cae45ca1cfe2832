"""Slabs against one rank, in float64."""

import json

import pytest

from parallel import slab_cases


@pytest.fixture(scope="module")
def errors(launch, tmp_path_factory):
    text = launch(4, slab_cases.__file__, tmp_path_factory.mktemp("slabs")).output()
    return json.loads(text.splitlines()[-1])


@pytest.mark.slow
@pytest.mark.parametrize("ranks", ["2", "3", "4"])
@pytest.mark.parametrize("case", slab_cases.CASES)
def test_slabs_give_the_serial_result(errors, case, ranks):
    # Chains, and the violent field's gradient, magnify rounding errors.
    magnifies = case in slab_cases.SAMPLERS or case in slab_cases.GRAVITIES
    assert errors[case][ranks] < (1e-8 if magnifies else 1e-10)
