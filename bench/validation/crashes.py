"""Kills a run at random moments, fills its disk and truncates a checkpoint, and then compares it
with a run that nothing disturbed.

    python bench/validation/crashes.py DIRECTORY [--kills 50] [--small-disk MOUNT]

MOUNT is a file system of about 100 MB, which it fills for a while.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import manticore as mc
from manticore.config.mocks import write_demo
from manticore.runs import files

SMALL = ["grid.n=16", "priors.moment_simulations=50", "sampler.warmup=40", "sampler.thin=1"]
SMALL += ["sampler.samples=150", "sampler.parameter_trajectories=1", "sampler.max_steps=8"]
# So that the kills often fall while a checkpoint is being written.
PROGRAM = """from manticore.runs import runner
runner.next_checkpoint = lambda started: started + 0.2
from manticore.cli.app import main
main()"""


def start(config, out):
    command = [sys.executable, "-c", PROGRAM, "run", config, "--out", out]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def saved(out):
    which = mc.open_run(out).saved() if files.header_path(out).exists() else []
    return {index: files.sample_path(out, *index).read_bytes() for index in which}


def kill_at_random(config, out, kills):
    """Each kill comes within half a second of the process's taking the lock."""
    rng, before, lock = np.random.default_rng(0), {}, out / ".lock"
    for _ in range(kills):
        lock.unlink(missing_ok=True)
        process = start(config, out)
        while not lock.exists() and process.poll() is None:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.5))
        assert process.poll() is None, process.stderr.read()
        process.kill()
        process.wait()
        earlier, before = before, saved(out)
        assert earlier.items() <= before.items()
    print(f"{kills} kills left {len(before)} samples")


def fill_disk(config, out):
    before, process, filler = saved(out), start(config, out), out.with_name("filler")
    while len(saved(out)) <= len(before) and process.poll() is None:
        time.sleep(0.05)
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=1M"], capture_output=True)
    print("With a full disk:", process.communicate()[1].splitlines()[-1])
    filler.unlink()
    assert process.returncode == 1
    assert before.items() <= saved(out).items()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--small-disk", type=Path)
    options = parser.parse_args()
    mock, whole = options.directory / "mock", options.directory / "whole"
    config = write_demo(mock, SMALL)
    out = (options.small_disk or options.directory) / "disturbed"
    shutil.rmtree(out, ignore_errors=True)

    kill_at_random(config, out, options.kills)
    if options.small_disk:
        fill_disk(config, out)
    newest = files.checkpoint_path(out, 0)
    os.truncate(newest, newest.stat().st_size // 2)
    for process in [start(config, directory) for directory in (out, whole)]:
        process.communicate()
    assert saved(out) == saved(whole)
    np.testing.assert_equal(*(mc.open_run(x).iterations() for x in (out, whole)))
    np.testing.assert_equal(*(mc.open_run(x).std("velocity") for x in (out, whole)))
    print(f"All {len(saved(out))} samples, the trace and the moments are those of the other run.")
