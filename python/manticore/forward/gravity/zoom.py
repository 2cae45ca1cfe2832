"""The sizes of a zoom: full resolution in a central cube of the box alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from manticore.errors import require

if TYPE_CHECKING:
    from manticore.forward.gravity.integrators import Schedule
    from manticore.forward.model import ForwardModel


class Zoom(NamedTuple):
    """`side` is in voxels, and is 0 if the whole box has the full resolution."""

    side: int
    outer_force_factor: int

    @classmethod
    def of(cls, model: ForwardModel, schedule: Schedule) -> Zoom:
        n = model.grid.n
        side = n - 2 * round(n * (1 - schedule.zoom) / 2)
        if side == n:
            return cls(0, schedule.force_factor)
        least = 2 * model.device.core.ZOOM_MARGIN + 2
        require(side >= least, f"A zoom needs {least} voxels along its side, and this has {side}.")
        require(model.lattice == "centre", 'A zoom needs lattice = "centre".')
        require(model.slabs.size == 1, "A zoom has no slabs. Give each chain one rank.")
        return cls(side, max(schedule.force_factor // 2, 1))
