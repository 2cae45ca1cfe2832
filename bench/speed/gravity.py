"""The value and gradient over many sizes and settings, each in a process of its own.

python bench/speed/gravity.py [NAME=COMMAND ...]     with peers as in bench/speed/forward.py

Only the first cases run on one thread too, and beside the peers, which take minutes at 128³.
"""

import argparse
import json
import os
import subprocess
import sys

from floors import apart

import forward
from manticore.compiled import core

WITH_PEERS = ["--mesh 64", "--mesh 128", "--mesh 128 --steps 0"]
OTHERS = [
    "--mesh 128 --recompute",
    "--mesh 128 --recompute --steps 40 --repeats 1",
    "--mesh 256 --box 681 --repeats 2",
    "--mesh 256 --box 681 --repeats 1 --recompute",
    "--mesh 32",
    "--mesh 96",
    "--mesh 160 --repeats 3",
    "--mesh 96 --box 50",
    "--mesh 96 --force 1",
    "--mesh 96 --force 3 --repeats 3",
    "--mesh 96 --force 4 --repeats 3",
    "--mesh 96 --dtype float64 --repeats 3",
    "--mesh 64 --box 170 --cola --steps 20 --force 4 --particles 2 --repeats 2",
    "--mesh 96 --steps 0",
    "--mesh 256 --steps 0",
    "--mesh 96 --box 5000 --light-cone",
    "--mesh 256 --box 5000 --light-cone",
]


def print_case(case: str, threads: int, peers: list[str]) -> None:
    command = [sys.executable, forward.__file__, *case.split(), "--json"]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    ours = json.loads(subprocess.check_output(command, env=environment))
    options, seconds = forward.parser().parse_args(case.split()), ours["value_and_grad_s"]
    floor = apart(forward.floor_seconds, options, threads)
    memory = ours["peak_rss_mib"] / 1024
    print(f"{threads:7}{seconds:9.3f}{memory:7.2f}{floor:9.3f}{seconds / floor:7.2f}  {case}")
    for name, peer in forward.peers_of(options, peers).items():
        theirs, memory = peer["value_and_grad_s"], peer["peak_rss_mib"] / 1024
        print(f"{theirs:16.3f}{memory:7.2f}{'':18}{name}: {theirs / seconds:.1f} times ours")
    sys.stdout.flush()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("peers", nargs="*", metavar="NAME=COMMAND")
    peers = parser.parse_args().peers
    print(f"threads{'seconds':>9}{'GiB':>7}{'floor':>9}{'ratio':>7}  options of forward.py")
    for case in WITH_PEERS + OTHERS:
        if case in WITH_PEERS:
            print_case(case, 1, [])
        print_case(case, core.thread_count(), peers if case in WITH_PEERS else [])
