"""ARES's posterior by dense linear algebra, on a small masked survey.

The parameters' marginal posterior is slow to find, so marginal.json stores it. To remake it:

    PYTHONPATH=tests python -m ares.dense
"""

import json
from pathlib import Path

import numpy as np
from scipy import optimize, stats

import manticore as mc
from support import COSMOLOGY, masked_survey, wavevectors

STORED_MARGINAL = Path(__file__).with_name("marginal.json")
PRIORS = (
    mc.Parameter("log_nbar", 3, 1, -5, 9),
    mc.Parameter("bias", 1.2, 0.4, 0, 5),
    mc.Parameter("log_excess_noise", 0.2, 0.5, -5, 5),
)
OPTIONS = {"reference": 2, "reference_bias": 1.1, "prior_modes": 8, "parameters": PRIORS}


class Dense:
    """Equations 2 and 3 of the paper, with a row for each voxel of each sub-catalogue."""

    def __init__(self, ares):
        survey, grid = ares.survey, ares.survey.grid
        response = survey.response.toarray().astype(float)
        self.voxel, self.column = np.nonzero(response)
        self.response = response[self.voxel, self.column]
        self.counts = survey.counts.toarray()[self.voxel, self.column]
        z = COSMOLOGY.redshift(grid.radii().ravel()[self.voxel])
        self.growth = COSMOLOGY.growth.factors(1 / (1 + z))[0]

        k = np.linalg.norm(wavevectors(grid), axis=0)
        shell = ares.shells.of_entry[np.rint((k / grid.fundamental) ** 2).astype(int)]
        variance = COSMOLOGY.linear_power(k) / grid.spacing**3
        nodes = np.indices(grid.shape).reshape(3, -1)
        lags = tuple((nodes[:, :, None] - nodes[:, None]) % grid.n)
        self.by_shell = np.array(
            [np.fft.ifftn(variance * (shell == i)).real[lags] for i in range(shell.max() + 1)]
        )
        self.seen = self.by_shell[:, self.voxel][:, :, self.voxel]

    def data(self, theta, ratios):
        """The data, their response to δ, and their covariance."""
        mean = np.exp(theta[0, self.column]) * self.response
        gain = mean * theta[1, self.column] * self.growth
        variance = mean * np.exp(theta[2, self.column])
        covariance = np.outer(gain, gain) * np.tensordot(ratios, self.seen, 1) + np.diag(variance)
        return self.counts - mean, gain, covariance

    def wiener(self, theta, ratios):
        data, gain, covariance = self.data(theta, ratios)
        prior = np.tensordot(ratios, self.by_shell, 1)
        cross = prior[:, self.voxel] * gain
        filter_ = np.linalg.solve(covariance, cross.T).T
        return filter_ @ data, prior - filter_ @ cross.T

    def log_evidence(self, theta, ratios):
        data, _, covariance = self.data(theta, ratios)
        return -0.5 * (data @ np.linalg.solve(covariance, data) + np.linalg.slogdet(covariance)[1])


class Marginal:
    """The posterior of the parameters, with the field integrated out. A point holds the five free
    galaxy parameters, and then the logarithm of each shell's power over the fiducial one."""

    def __init__(self):
        self.ares = mc.Ares(masked_survey(9, 200.0), dtype="float64", **OPTIONS)
        self.dense = Dense(self.ares)

    def log_density(self, x):
        theta, log_ratios = np.insert(x[:5], 3, 1.1).reshape(3, 2), x[5:]
        of_ratios = stats.invgamma.logpdf(np.exp(log_ratios), 4, scale=4) + log_ratios
        of_theta = -0.5 * (((x[:5] - [3, 3, 1.2, 0.2, 0.2]) / [1, 1, 0.4, 0.5, 0.5]) ** 2).sum()
        inside = 0 if x[2] > 0 else -1e3
        of_data = self.dense.log_evidence(theta, np.exp(log_ratios))
        return of_data + of_ratios.sum() + of_theta + inside

    def moments(self):
        """Its means and deviations, by importance sampling."""
        ares, rng = self.ares, np.random.default_rng(0)
        start = np.append([*ares.initial_theta()[0], 1.1, 0, 0], np.zeros(len(ares.shells.k)))
        mean = optimize.minimize(lambda x: -self.log_density(x), start, method="Powell").x
        covariance = np.diag(np.append([0.1, 0.1, 0.2, 0.3, 0.3], np.full(len(mean) - 5, 0.4)) ** 2)
        for count in (2000, 4000, 16000):
            proposal = stats.multivariate_t(mean, covariance, df=8)
            points = proposal.rvs(count, rng)
            log_weights = np.array([self.log_density(x) for x in points]) - proposal.logpdf(points)
            weights = np.exp(log_weights - log_weights.max())
            mean, covariance = np.average(points, 0, weights), np.cov(points.T, aweights=weights)
        assert weights.sum() ** 2 / (weights**2).sum() > 4000
        return mean, np.sqrt(np.diag(covariance))

    def fingerprint(self, mean, deviation):
        """The log-density a deviation along each axis. It changes if the survey or model does."""
        return [self.log_density(x) for x in mean + np.diag(deviation)]


if __name__ == "__main__":
    marginal = Marginal()
    mean, deviation = marginal.moments()
    stored = {"mean": mean.tolist(), "deviation": deviation.tolist()}
    stored["fingerprint"] = marginal.fingerprint(mean, deviation)
    STORED_MARGINAL.write_text(json.dumps(stored, indent=1) + "\n")
