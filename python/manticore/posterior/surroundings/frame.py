"""A simulation in the frame that moves with a survey's free flows, and the way back out of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from manticore.arrays import Array, Field, namespace
from manticore.errors import require
from manticore.forward import OBSERVED_DENSITY, ForwardModel, Painted
from manticore.forward.long_waves import SOFTENING, Flow, FlowOnNodes, Waves, along_sightlines
from manticore.forward.solver import Fields, FieldsPullback
from manticore.forward.transport import transported
from manticore.fourier import wavenumbers
from manticore.galaxies.pooled.intensity import LINEAR_DENSITY, MOMENTUM
from manticore.posterior.surroundings.modes import Surroundings, information
from manticore.posterior.target import Records
from manticore.separable import LongestModes
from manticore.survey import Survey

WIDE_POTENTIAL, WIDE_WAVENUMBERS = "wide_potential", "wide_wavenumbers"
"""Each sample's records of the wide box's waves. That potential's gradient is the velocity."""


class MovingFrame:
    """Splits the noise that a chain samples. The simulation gets all but the free modes, and their
    amplitudes drive the free flows. Those change what the survey sees smoothly, and move nothing.
    """

    def __init__(self, model: ForwardModel, survey: Survey, surroundings: Surroundings) -> None:
        self._model, self._surroundings, grid = model, surroundings, model.grid
        self._longest = LongestModes(grid.n, surroundings.reach, model.slabs)
        axes = [grid.axis[model.planes], grid.axis, grid.axis]
        where = axes, np.array(grid.centre), model.device, model.dtype
        self._nodes = FlowOnNodes(surroundings.wide_box.k, *where)
        weights = information(survey)
        weights /= model.slabs.sum(weights.sum())
        self._weights = model.device.upload(weights.astype(model.dtype))

        growth, a = model.cosmology.growth, model.scale_factor
        self._growth, rate = float(growth.factors(a)[0]), float(growth.rates(a)[0])
        self._radial_rate = rate * model.rsd
        self._speed = rate * 100 * a * float(growth.expansion_rate(a))  # km/s for each Mpc/h

    def paint(self, noise: Field, wanted: Iterable[Painted]) -> tuple[Fields, FieldsPullback]:
        """As `ForwardModel.paint`, with the free flows. Densities are relative to their mean effect
        on the survey, which N̄ would otherwise have to follow."""
        model, surroundings, xp = self._model, self._surroundings, namespace(noise)
        modes, dot = surroundings.modes, model.slabs.dot
        simulated, longest, sources = self._split(noise)
        painted, to_noise = model.paint(simulated, wanted)
        flow = self._nodes(np.add(*surroundings.potentials(modes.axes, longest, sources)))
        linear, crowding = (x - dot(self._weights, x) for x in (flow.density, flow.crowding))
        gain = xp.exp(self._growth * linear + self._radial_rate * crowding)

        mass, added = 1 + painted[OBSERVED_DENSITY], {LINEAR_DENSITY: linear}
        added[MOMENTUM] = self._speed * xp.stack(flow.displacement)
        fields = {x: gain * (painted[x] + mass * added[x]) for x in painted if x in added}
        weighted = fields | {OBSERVED_DENSITY: gain * mass}

        def summed(field: Painted, values: Field) -> Field:
            return xp.sum(values, axis=0) if field.components else values

        def pullback(cotangents: Mapping[Painted, Field]) -> Field:
            by_painted = {x: gain * cotangent for x, cotangent in cotangents.items()}
            by_log_gain = sum(summed(x, cotangents[x] * weighted[x]) for x in cotangents)
            by_added = {x: mass * by_painted[x] if x in by_painted else 0 * added[x] for x in added}
            through_mass = (summed(x, by_painted[x] * added[x]) for x in added if x in by_painted)
            by_painted[OBSERVED_DENSITY] = sum(through_mass, by_painted.get(OBSERVED_DENSITY, 0))

            by_linear = self._growth * by_log_gain + by_added[LINEAR_DENSITY]
            by_density, by_crowding = (
                x - self._weights * float(model.slabs.sum(float(xp.sum(x, dtype=xp.float64))))
                for x in (by_linear, self._radial_rate * by_log_gain)
            )
            by_displacement = [self._speed * by_added[MOMENTUM][a, ...] for a in range(3)]
            by_potential = self._nodes.adjoint(Flow(by_density, by_displacement, by_crowding))
            by_parts = surroundings.potentials_adjoint(modes.axes, model.slabs.sum(by_potential))
            return self._split_adjoint(to_noise(by_painted), *by_parts)

        return fields | {OBSERVED_DENSITY: weighted[OBSERVED_DENSITY] - 1}, pullback

    @staticmethod
    def require_fits(
        model: ForwardModel, surroundings: Surroundings, wanted: Iterable[Painted]
    ) -> None:
        """Refuses a model that cannot have those surroundings, and fields that `paint` lacks."""
        grid, theirs, least = model.grid, surroundings.survey.grid, 2 * surroundings.reach + 1
        require(
            (grid.box, grid.centre) == (theirs.box, theirs.centre) and grid.n >= least,
            f"The surroundings need their survey's box, with at least {least} voxels along a side.",
        )
        require(not model.on_light_cone, "Surroundings do not go with a light cone.")
        for field in wanted:
            require(
                field in (OBSERVED_DENSITY, LINEAR_DENSITY, MOMENTUM),
                f"A posterior with surroundings cannot give a term the {field}.",
            )

    def sample(self, noise: Field, rng: np.random.Generator) -> tuple[dict[str, Field], Records]:
        """The four fields of a sample, by name, and its other records.

        Its noise has the free modes, and its structures are moved against the flows, so that they
        arrive where the survey sees them. What the counts do not respond to is drawn from `rng`.
        """
        model, surroundings, xp = self._model, self._surroundings, namespace(noise)
        modes, spacing = surroundings.modes, model.grid.spacing
        simulated, longest, sources = self._split(noise)
        fresh = rng.standard_normal(len(sources))
        sources += fresh - np.einsum("a,am", np.einsum("am,m", modes.sources, fresh), modes.sources)
        potentials = surroundings.potentials(modes.axes, longest, sources)
        inner, outer = xp.stack(self._nodes.displacement(potentials[0])), self._nodes(potentials[1])
        drift = xp.stack(outer.displacement)

        both = [inner[a, ...] + drift[a, ...] for a in range(3)]
        radial = xp.stack(along_sightlines(both, self._destinations(simulated)))
        shift = (self._growth * inner + self._radial_rate * radial) / spacing
        free, beyond = surroundings.parted(modes.axes, sources)
        noise = transported(model.isotropic, simulated, shift) + self._longest.adjoint(free, noise)

        fields = {"noise": noise} | model.fields(noise)
        if not surroundings.beyond_box:
            return fields | {"initial_density": model.initial_density(noise)}, {}
        # The periodic box drifts as a whole, so its matter set out from somewhere else.
        at_start = transported(model.isotropic, noise, self._growth / spacing * drift)
        fields["initial_density"] = model.initial_density(at_start) + outer.density
        gain = xp.maximum(1 + self._growth * outer.density, 0)
        fields["density"] = gain * (1 + fields["density"]) - 1
        fields["velocity"] = fields["velocity"] + self._speed * drift
        wide = (self._speed * surroundings.wide_box.wide(longest + free, beyond)).astype(np.float32)
        return fields, {WIDE_POTENTIAL: wide, WIDE_WAVENUMBERS: surroundings.wide_box.k}

    def linear_waves(self, noise: Field) -> tuple[Field, Waves]:
        """The noise that the simulation gets, and the waves that it lacks, as far as the counts
        respond to those."""
        surroundings = self._surroundings
        simulated, *parts = self._split(noise)
        potentials = surroundings.potentials(surroundings.modes.axes, *parts)
        return simulated, Waves(surroundings.wide_box.k, np.add(*potentials))

    def _split(self, noise: Field) -> tuple[Field, Array, Array]:
        """The simulation's noise, its longest modes, and the sources of the free flows."""
        modes, longest = self._surroundings.modes, self._longest(noise)
        amplitudes = np.einsum("am,m", modes.axes, longest.ravel())
        free = np.einsum("a,am", amplitudes, modes.axes).reshape(longest.shape)
        sources = np.einsum("a,am", amplitudes, modes.sources)
        return noise - self._longest.adjoint(free, noise), longest - free, sources

    def _split_adjoint(self, by_simulated: Field, by_longest: Array, by_sources: Array) -> Field:
        modes = self._surroundings.modes
        by_free = (self._longest(by_simulated) + by_longest).ravel()
        along = np.einsum("am,m", modes.sources, by_sources) - np.einsum(
            "am,m", modes.axes, by_free
        )
        by_longest = by_longest + np.einsum("a,am", along, modes.axes).reshape(by_longest.shape)
        return by_simulated + self._longest.adjoint(by_longest, by_simulated)

    def _destinations(self, noise: Field) -> list[Field]:
        """About where the matter from each node is today, from the observer [Mpc/h]."""
        model = self._model
        k = np.maximum(wavenumbers(model.grid.n), 1) * model.grid.fundamental
        table = model.amplitude * np.exp(-((k * SOFTENING) ** 2) / 2) / k**2 / model.grid.spacing
        displacement = model.isotropic.gradient(noise, self._growth * table)
        return [x + displacement[a, ...] for a, x in enumerate(self._nodes.positions)]
