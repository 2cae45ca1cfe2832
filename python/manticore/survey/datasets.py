"""Named public data sets, fetched by pinned hash."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from manticore.errors import InputError, require, require_choice
from manticore.machine import cache_directory


@dataclass(frozen=True)
class DataSet:
    """Public files that can be downloaded by name, and the paper to `credit` for them."""

    description: str
    credit: str
    url: str
    """With {} for a file's name."""
    hashes: dict[str, str]
    """SHA-256, unless one begins with "md5:"."""


DATA_SETS = {
    "2mpp": DataSet(
        description="The 2M++ galaxy redshifts and their two completeness maps (8 MB)",
        credit="Lavaux & Hudson 2011, MNRAS 416, 2840",
        url="https://raw.githubusercontent.com/svstopyra/void_analysis/"
        "5dad0273484fc7f8f5494493cab9d64593649cc7/cosmology_inference_tests/snapshots/2mpp_data/{}",
        hashes={
            "2MPP.txt": "06bf20e023592bff06530bb91694185dc833da02d219f6d4ce9c6592b7196357",
            "2m++.txt.gz": "873bcef79a4973a4dd6f1564e1198bc89dae15941511b7bb84048a9973fe2f49",
            "completeness_11_5.fits.gz": (
                "1eb561b93d6cc95095350d20ce61131a1c44afcdf385dec033817f0dc5a87ace"
            ),
            "completeness_12_5.fits.gz": (
                "20af269339c04eb002556afe88ef3ade19f43c08c6a146e6a17fdd29af4f80a9"
            ),
        },
    ),
    "quaia": DataSet(
        description="The two Quaia 1.0.0 quasar catalogues and their selection functions",
        credit="Storey-Fisher et al. 2024, ApJ 964, 69",
        url="https://zenodo.org/records/10403370/files/{}?download=1",
        hashes={
            "quaia_G20.0.fits": "md5:72531bc67bde1b08a69d5aeae03fb26e",
            "quaia_G20.5.fits": "md5:98659ac4bd8a09da2c4ce653690d53df",
            "selection_function_NSIDE64_G20.0.fits": "md5:9bec5ff5d2bda8f283fd99d6db6621df",
            "selection_function_NSIDE64_G20.5.fits": "md5:0aec3460d2e1152afe700d77554341d3",
        },
    ),
}


def is_reference(location: str) -> bool:
    """Whether `location` has the form "2mpp:2MPP.txt"."""
    return ":" in location and location.partition(":")[0] in DATA_SETS


def locate(location: str) -> Path:
    """The local file for a path, or for a reference such as "2mpp:2MPP.txt", which it `fetch`es."""
    return fetch(*location.split(":", 1)) if is_reference(location) else Path(location)


def find(name: str, file: str) -> Path | None:
    """The path of a data set's file under $MANTICORE_DATA or in the cache, or None if it is in
    neither. Its hash is not checked."""
    require_choice("data set", name, DATA_SETS)
    require_choice(f"file of {name}", file, DATA_SETS[name].hashes)
    roots = (os.environ.get("MANTICORE_DATA"), cache_directory() / "data")
    candidates = (Path(root, name, file) for root in roots if root)
    return next((path for path in candidates if path.is_file()), None)


def is_intact(name: str, file: str, path: Path) -> bool:
    """Whether `path` has the pinned hash of that file."""
    status = path.stat()
    return _matches(path, DATA_SETS[name].hashes[file], status.st_size, status.st_ctime_ns)


def fetch(name: str, file: str) -> Path:
    """The path of a data set's file, which is downloaded into the cache if there is no local copy.
    Either way, its hash is checked."""
    import pooch

    if path := find(name, file):
        require(
            is_intact(name, file, path),
            f"{path} is not the published {file}: its hash is wrong, so it was cut short or "
            "changed. Remove it to download it again. If it is your own version, give its path "
            f'in place of "{name}:{file}".',
        )
        return path
    data_set = DATA_SETS[name]
    url, folder = data_set.url.format(file), cache_directory() / "data" / name
    # Zenodo has blocked the HTTP library's own User-Agent.
    agent = {"User-Agent": f"manticore-cosmo/{version('manticore-cosmo')}"}
    downloader = pooch.HTTPDownloader(headers=agent)
    try:
        return Path(pooch.retrieve(url, data_set.hashes[file], file, folder, downloader=downloader))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {url} ({_cause(error)}). Put the file in $MANTICORE_DATA/{name}/."
        ) from error


@cache
def _matches(path: Path, pinned: str, *_version: int) -> bool:
    import pooch

    algorithm, _, digest = pinned.rpartition(":")
    return bool(pooch.file_hash(str(path), algorithm or "sha256") == digest)


def _cause(error: OSError | ValueError) -> str:
    if not isinstance(error, OSError):
        return "its hash is wrong"
    if (response := getattr(error, "response", None)) is not None:
        return f"HTTP {response.status_code} {response.reason}"
    return error.strerror or type(error).__name__
