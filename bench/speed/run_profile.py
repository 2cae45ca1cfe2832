"""Does `manticore run` with timers round its parts, and says where the time goes.

python bench/speed/run_profile.py [--cpu] 2mpp-quick --out DIRECTORY

With --cpu it counts processor time, for a shared machine. A part's time leaves out that of any
other part that it calls.
"""

import argparse
import pkgutil
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from manticore.cli.app import app

GRAVITY, LOOSENED = "gravity, for gradients", "power prior, and FFTs to and from it"
PARTS = {
    GRAVITY: ["forward.model:ForwardModel.paint"],
    "gravity, for calibration and samples": [
        "forward.model:ForwardModel.__call__",
        "forward.model:ForwardModel.fields",
    ],
    "bias, likelihood and priors": ["posterior.posterior:Posterior.at"],
    "galaxy parameters": [
        "sampling.parameter_moves:BlockTrajectories.__call__",
        "sampling.parameter_moves:SliceSweep.__call__",
    ],
    "preconditioner": [
        f"sampling.adaptation.pyramid:{name}"
        for name in (
            "Pyramid.apply",
            "Pyramid.adjoint",
            "Pyramid.apply_to",
            "Pyramid.adjoint_to",
        )
    ]
    + ["sampling.adaptation.coordinates:fit"],
    LOOSENED: ["sampling.adaptation.field_axes:FieldAxes.noise"],
    "integrator and coordinates": ["runs.chain:Chain.advance"],
    "calibration": ["posterior.target:Target.prepare"],
    "samples and checkpoints": ["runs.runner:Runner._advance", "runs.runner:Runner._checkpoint"],
}
REST = "survey and other set-up"


class Timers:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.seconds: dict[str, float] = dict.fromkeys([*PARTS, REST], 0.0)
        self.calls: Counter[str] = Counter()
        self._clock, self._part, self._since = clock, REST, clock()

    def switch(self, part: str) -> str:
        """Returns the part that was running."""
        now, before = self._clock(), self._part
        self.seconds[before] += now - self._since
        self._part, self._since = part, now
        return before

    def timed(self, part: str, function: Callable[..., Any], has_pullback: bool) -> Any:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            self.calls[part] += has_pullback
            outer = self.switch(part)
            try:
                result = function(*arguments, **options)
            finally:
                self.switch(outer)
            return (*result[:-1], self.timed(part, result[-1], False)) if has_pullback else result

        return wrapper


def main(arguments: list[str], cpu: bool) -> None:
    timers = Timers(time.process_time if cpu else time.perf_counter)
    for part, functions in PARTS.items():
        for function in functions:
            path, name = f"manticore.{function}".replace(":", ".").rsplit(".", 1)
            owner = pkgutil.resolve_name(path)
            timed = timers.timed(part, getattr(owner, name), part in (GRAVITY, LOOSENED))
            setattr(owner, name, timed)
    app(["run", *arguments], standalone_mode=False)
    timers.switch(REST)

    total = sum(timers.seconds.values())
    outside = sum(time for part, time in timers.seconds.items() if not part.startswith("gravity"))
    for name, seconds in (timers.seconds | {"all but gravity": outside, "total": total}).items():
        print(f"{name:38}{seconds:9.1f} s{seconds / total:8.1%}")
    print(f"{timers.calls[GRAVITY]:,} gradients")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--cpu", action="store_true")
    options, arguments = parser.parse_known_args()
    main(arguments, options.cpu)
