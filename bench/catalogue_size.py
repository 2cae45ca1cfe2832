"""The time and peak memory of `manticore check`, for 1.3 and 13 million rows.

python bench/catalogue_size.py DIRECTORY fits|csv
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table

CONFIG = """
grid = {{ n = 64, box = "2000 Mpc/h" }}
gravity.kind = "lpt"
survey = {{ catalogue = "galaxies.{}", distance_bins.edges = ["100 Mpc/h", "800 Mpc/h"] }}
"""

if __name__ == "__main__":
    directory, suffix = Path(sys.argv[1]), sys.argv[2]
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "config.toml").write_text(CONFIG.format(suffix))
    path, rng = directory / f"galaxies.{suffix}", np.random.default_rng(0)
    low, high = (0, -90, 0.02), (360, 90, 0.3)
    for rows in (1_300_000, 13_000_000):
        table = pd.DataFrame(rng.uniform(low, high, (rows, 3)).round(6), columns=["ra", "dec", "z"])
        if suffix == "csv":
            table.to_csv(path, index=False)
        else:
            Table.from_pandas(table).write(path, overwrite=True)
        del table
        start, command = (
            time.perf_counter(),
            ["-m", "manticore", "check", directory / "config.toml"],
        )
        process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        print(
            f"{rows:,} rows: {time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 2**20:.2f} GiB"
        )
    path.unlink()
