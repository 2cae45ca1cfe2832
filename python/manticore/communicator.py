"""All that the compiled core knows of other processes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manticore.arrays import Array

Messages = Sequence[tuple[int, Any]]
"""Each message is a peer's rank, and a block of contiguous memory."""


class Communicator:
    """This process's `rank` among `size` processes, and the two calls that the core makes on them.

    This base is one process alone. `parallel.Ranks` adds what Python code needs.
    """

    rank, size = 0, 1
    reads_devices = False
    """Whether `exchange` takes a GPU's memory."""

    def sum(self, values: ArrayLike) -> Array:
        """The sum of `values` over the ranks, in float64. Every rank gets the same bits."""
        return np.asarray(values, np.float64)

    def exchange(self, sends: Messages, receives: Messages) -> None:
        """Sends the blocks in `sends`, and fills those in `receives`, before it returns.

        The messages between two ranks pair up in order.
        """
