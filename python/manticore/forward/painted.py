"""The names of the fields that one simulation can paint."""

from __future__ import annotations

from dataclasses import dataclass

from manticore.arrays import Field
from manticore.errors import require_choice

VECTORS = ("momentum", "velocity")
OPERATORS = (
    "linear_density",
    "linear_density_squared",
    "tidal_squared",
    "linear_density_laplacian",
)
QUANTITIES = ("density", *VECTORS, *OPERATORS)
SPACES = ("real", "redshift", "observed")


@dataclass(frozen=True)
class Painted:
    """A field on the model's grid, named by its `quantity` and by the `space` in which it lies.

    Particles of equal mass are painted with a weight w each, which gives the field
    F[w](x) = Σ w W(x − xₚ) / (particles per voxel), where W is the model's assignment window.

    The quantities are:

    - "density": the contrast δ = F[1] − 1.
    - "momentum": (1 + δ) v = F[v], in km/s.
    - "velocity": the mass-weighted peculiar velocity v = F[v] / F[1], in km/s. A voxel with less
      than a thousandth of the mean density takes the velocity of its surroundings.
    - "linear_density": F[δ_L].
    - "linear_density_squared": F[δ_L²].
    - "tidal_squared": F[s²], where s² = Σᵢⱼ sᵢⱼ² and sᵢⱼ = (∂ᵢ∂ⱼ∇⁻² − δᵢⱼ/3) δ_L.
    - "linear_density_laplacian": F[∇²δ_L], in (h/Mpc)².

    δ_L is the model's `initial_density`: the linear contrast scaled to a = 1, whatever the epoch of
    the output, and with no smoothing beyond the grid's. Each operator is taken at the particle's
    lattice site, by Fourier interpolation. No mean is removed from it: to remove a mean m, subtract
    m (1 + δ) from the field.

    The two vectors have shape (3, planes, n, n), along the grid's axes, and the rest have shape
    (planes, n, n). On a light cone, km/s are found with the aH of the epoch at which the voxel is
    seen.

    The spaces are:

    - "real": each particle is where it is.
    - "redshift": each particle is moved along its line of sight by its radial velocity over aH.
    - "observed": what the survey sees. This is redshift space if the model has `rsd`, and otherwise
      real space. The field is then blurred along the lines of sight by any `redshift_error`.
    """

    quantity: str
    space: str = "real"

    def __post_init__(self) -> None:
        require_choice("painted quantity", self.quantity, QUANTITIES)
        require_choice("space", self.space, SPACES)

    def __str__(self) -> str:
        return f"{self.quantity} in {self.space} space"

    @property
    def components(self) -> tuple[int, ...]:
        """The axes that come before the grid's: (3,) for a vector, and () for a scalar."""
        return (3,) if self.quantity in VECTORS else ()


OBSERVED_DENSITY = Painted("density", "observed")
"""The contrast that `model(noise)` gives, and that the galaxy counts trace."""

DENSITY, MOMENTUM, VELOCITY = (Painted(quantity) for quantity in ("density", *VECTORS))


def add_to(sums: dict[Painted, Field], field: Painted, values: Field) -> None:
    """Adds `values` to the sum for `field`, or starts that sum. No array is changed in place."""
    sums[field] = sums[field] + values if field in sums else values
