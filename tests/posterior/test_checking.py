import pytest

import manticore as mc


class WrongSlope(mc.PowerLaw):
    def slopes(self, log_rho, theta):
        return theta[0], 1.01 * log_rho


@pytest.mark.slow
def test_the_checker_names_only_the_wrong_gradient(mock_survey):
    model, _, survey = mock_survey
    both = mc.Primordial(f_nl=True, sigma8=True)
    assert max(mc.check_gradient(mc.Posterior(model, survey, primordial=both)).values()) < 1e-4
    with pytest.raises(mc.InputError, match=r"differences: alpha \(0.0\d+\)\.$"):
        mc.check_gradient(mc.Posterior(model, survey, bias=WrongSlope()))
