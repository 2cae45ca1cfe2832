"""Does `manticore run` under the profiler, and says where the time goes.

python bench/run_profile.py 2mpp-quick --out DIRECTORY
"""

import cProfile
import pstats
import sys

from manticore.cli.app import app


def main(arguments: list[str]) -> None:
    profiler = cProfile.Profile()
    profiler.runcall(app, ["run", *arguments], standalone_mode=False)
    profile = pstats.Stats(profiler)

    def seconds(file: str, function: str) -> float:
        rows = profile.stats.items()
        return sum(
            row[3] for (path, _, name), row in rows if path.endswith(file) and name == function
        )

    gradients = seconds("forward/model.py", "vjp") + seconds("forward/model.py", "<lambda>")
    simulations = seconds("forward/model.py", "__call__")
    posterior = sum(
        seconds("posterior/posterior.py", name) for name in ("__call__", "conditional", "prepare")
    )
    parts = {
        "gravity, for gradients": gradients,
        "gravity, for calibration": simulations,
        "bias, likelihood and priors": posterior - gradients - simulations,
        "galaxy parameters": seconds("sampling/slice.py", "slice_sweep")
        + seconds("sampling/blocks.py", "block_trajectories"),
        "preconditioner": sum(
            seconds("sampling/pyramid.py", f) for f in ("apply", "adjoint", "fit")
        ),
        "loosened power prior": sum(
            seconds("posterior/power_prior.py", f) for f in ("loosened", "pullback")
        ),
    }
    parts["the rest: survey, integrator, output"] = profile.total_tt - sum(parts.values())
    for name, time in {**parts, "total": profile.total_tt}.items():
        print(f"{name:38}{time:9.1f} s{time / profile.total_tt:8.1%}")
    print(f"{'(calibration, in all)':38}{seconds('posterior/posterior.py', 'prepare'):9.1f} s")


if __name__ == "__main__":
    main(sys.argv[1:])
