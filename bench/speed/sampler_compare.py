"""Compares two samplers, from traces of sampler_chain.py. A comma joins the chains of one.

python bench/speed/sampler_compare.py FIRST.npz[,MORE.npz] SECOND.npz[,MORE.npz]
"""

import argparse

import numpy as np

from manticore.sampling.diagnostics import arviz, rhat_and_ess


class Chains:
    def __init__(self, paths: str) -> None:
        traces = [np.load(path) for path in paths.split(",")]
        length = min(len(trace["gradients"]) for trace in traces)

        def draws(name: str) -> np.ndarray:
            return np.stack([trace[name][:length] for trace in traces]).reshape(
                len(traces), length, -1
            )

        self.gradients = draws("gradients").sum()
        self.seconds = sum(t["seconds"] * length / len(t["gradients"]) for t in traces)
        voxels, (nbar, *bias) = draws("voxel_density"), traces[0]["names"]
        self.groups = {
            "voxels": voxels,
            "voxels, deviation from the median": abs(voxels - np.median(voxels, axis=(0, 1))),
            "log-likelihood": draws("log_likelihood"),
            "power, first three shells": draws("noise_power")[..., :3],
            "power, all shells": draws("noise_power"),
            "mean density of galaxies": draws(nbar),
            "bias and dispersion": np.concatenate([draws(name) for name in bias], axis=-1),
        }

    def cost(self, group: str) -> np.ndarray:
        """Gradients for each effective sample, of the median and of the worst quantity."""
        return np.quantile(self.gradients / rhat_and_ess(self.groups[group])[1], [0.5, 1])

    def means(self, group: str) -> np.ndarray:
        """Each quantity's mean, the variance of that mean, and its own variance."""
        series = np.moveaxis(self.groups[group], -1, 0)
        return np.array([(x.mean(), arviz().mcse(x).item() ** 2, x.var()) for x in series]).T


def print_gain(first: Chains, second: Chains) -> None:
    slower = (first.seconds / first.gradients) / (second.seconds / second.gradients)
    for chains in (first, second):
        print(f"{chains.gradients:,.0f} gradients in {chains.seconds:,.0f} s")
    columns = "".join(f"{name:>16}" for name in ("first", "second", "ratio", "in seconds"))
    print(f"\n{'Gradients per ESS: median, worst':36}{columns}")
    for group in first.groups:
        ours, theirs = first.cost(group), second.cost(group)
        rows = ours, theirs, theirs / ours, theirs / ours / slower
        print(f"{group:36}" + "".join(f"{median:9.1f}{worst:7.0f}" for median, worst in rows))


def print_bias(first: Chains, second: Chains) -> None:
    print("\nDifferences of means, and their Monte Carlo errors, in posterior deviations")
    for group in list(first.groups)[2:]:
        ours, theirs = first.means(group), second.means(group)
        deviation = np.sqrt((ours[2] + theirs[2]) / 2)
        difference = (ours[0] - theirs[0]) / deviation
        error = np.sqrt(ours[1] + theirs[1]) / deviation
        sharp, worst = error < 0.15, abs(difference).argmax()
        print(
            f"{group:28}median {np.median(difference):+.2f} ± {np.median(error):.2f}; "
            f"largest {difference[worst]:+.2f} ± {error[worst]:.2f}; "
            f"rms over error {np.sqrt(np.mean((difference / error) ** 2)):.2f}; "
            f"{(abs(difference) < 0.3).sum()} of {len(error)} within 0.3; {sharp.sum()} have an "
            f"error under 0.15, largest {abs(difference[sharp]).max(initial=0):.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("samplers", nargs=2)
    first, second = map(Chains, parser.parse_args().samplers)
    print_gain(first, second)
    print_bias(first, second)
