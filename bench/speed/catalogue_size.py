"""The time and peak memory of `manticore check`, for 1.3 and 13 million rows.

python bench/speed/catalogue_size.py DIRECTORY fits|csv
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table
from commands import measure

CONFIG = """
grid = {{ n = 64, box = "2000 Mpc/h" }}
gravity.kind = "lpt"
survey = {{ catalogue = "galaxies.{}", distance_bins.edges = ["100 Mpc/h", "800 Mpc/h"] }}
"""


def main(directory: Path, suffix: str) -> None:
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
        seconds, memory = measure("check config.toml", directory)
        print(f"{rows:,} rows: {seconds:.1f} s, {memory:.2f} GiB")
    path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("suffix", choices=["fits", "csv"])
    main(**vars(parser.parse_args()))
