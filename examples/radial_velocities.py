"""A term of your own: radial peculiar velocities with Gaussian errors.

    term = RadialVelocities(model, positions, velocities, errors)
    mc.sample(mc.Posterior(model, survey, data=[term]), "runs/flows")

It runs on any device and on slabs. Run this file to try it on a mock with no galaxy counts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

import manticore as mc

VELOCITY = mc.Painted("velocity")
PARAMETERS = (
    *(mc.Parameter(f"bulk_{axis}", centre=0, width=300, low=-3000, high=3000) for axis in "xyz"),
    mc.Parameter("sigma_v", centre=200, width=200, low=10, high=1000),
)


@dataclass
class RadialVelocities(mc.Term):
    """Each measured velocity is normal about r̂·(v(r) + bulk), with variance error² + σ_v².

    positions: where the objects are in real space [Mpc/h], with shape (objects, 3).
    velocities, errors: their radial peculiar velocities and the errors of those [km/s].
    held: any of `PARAMETERS` that are not sampled, with their values [km/s].
    """

    model: mc.ForwardModel
    positions: np.ndarray
    velocities: np.ndarray
    errors: np.ndarray
    held: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.needs, self.blocks = {VELOCITY}, {"flow": mc.Block(PARAMETERS, held=self.held)}
        self._at_objects = mc.Interpolation(self.model, self.positions, components=3)
        self._directions = self.positions.T / np.linalg.norm(self.positions, axis=1)

    def __call__(self, state: mc.FieldState, values: Mapping[str, np.ndarray]) -> mc.Contribution:
        """The log-likelihood, with its gradients by the velocity field and by the parameters."""
        bulk, sigma_v = values["flow"][:3, None], values["flow"][3]
        flow = self._at_objects.of(state[VELOCITY]) + bulk
        residual = self.velocities - (flow * self._directions).sum(axis=0)
        variance = self.errors**2 + sigma_v**2
        by_flow = residual / variance * self._directions
        by_sigma_v = sigma_v * ((residual**2 / variance - 1) / variance).sum()
        return mc.Contribution(
            -0.5 * float((residual**2 / variance + np.log(2 * np.pi * variance)).sum()),
            by_fields={VELOCITY: self._at_objects.adjoint(by_flow, state[VELOCITY])},
            by_blocks={"flow": np.append(by_flow.sum(axis=1), by_sigma_v)},
        )


def recover_a_mock(directory: str, n: int = 24, objects: int = 1500, length: int = 200) -> mc.Run:
    """Infers a flow from mock velocities that have a bulk of 250 km/s along x, and σ_v = 150."""
    model = mc.ForwardModel(mc.Grid(n, 10.0 * n), mc.Cosmology.named("des-y3"), mc.Linear())
    rng = np.random.default_rng(0)
    positions, errors = rng.uniform(-4 * n, 4 * n, (objects, 3)), np.full(objects, 100.0)
    truth = model.fields(model.white_noise(rng))["velocity"]
    flow = mc.Interpolation(model, positions, components=3).of(truth).T + np.array([250, 0, 0])
    radial = (flow * positions).sum(axis=1) / np.linalg.norm(positions, axis=1)
    term = RadialVelocities(model, positions, rng.normal(radial, np.hypot(errors, 150)), errors)

    plan = mc.Plan(warmup=length, samples=length, parameter_trajectories=1)
    run = mc.sample(mc.Posterior(model, data=[term]), directory, plan)
    print(f"r = {np.corrcoef(run.mean('velocity').ravel(), truth.ravel())[0, 1]:.2f}")
    for parameter in PARAMETERS:
        draws = run.draws(parameter.name)
        print(f"{parameter.name} = {draws.mean():.0f} ± {draws.std():.0f} km/s")
    return run


if __name__ == "__main__":
    recover_a_mock("runs/radial-velocities")
