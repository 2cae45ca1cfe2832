"""Mock surveys on disk: from any config, and the one for the demo."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from manticore.config.job import Job
from manticore.config.laws import collapses_groups, has_surroundings
from manticore.config.loading import config_text, config_values, load_config, map_paths
from manticore.errors import require, require_choice
from manticore.posterior import Mock, make_mock
from manticore.presets import demo_text
from manticore.runs import files
from manticore.storage import atomically, file_digest
from manticore.survey import Selection
from manticore.survey.sky import angles, rotation_to
from manticore.survey.sky_map import pixel_directions

_CATALOGUE, _TRUTH, _CONFIG = "catalogue.csv", "truth.h5", "config.toml"
_DEMO_SPACING = 3.0  # Mpc/h, at most, between the particles


def write_mock(job: Job, directory: Path, progress: bool = False) -> Path:
    """Writes a catalogue, its truth, and the config that infers it. Returns the config's path."""
    values, config_path = config_values(job.config), directory / _CONFIG
    home = directory.absolute()
    map_paths(values, lambda p: str(p.relative_to(home) if p.is_relative_to(home) else p))
    del values["survey"]["columns"], values["survey"]["filters"]
    if isinstance(job.selection, Selection):
        values["survey"]["schechter"] = asdict(job.selection.luminosity_function)
    values["survey"] |= {"catalogue": _CATALOGUE, "truth": _TRUTH}
    values["survey"] |= {"angle_unit": "deg", "redshift_frame": "cmb"}
    if job.mock_model.scale_factor != 1:  # the mock's own galaxies could give another epoch
        values["forward"]["scale_factor"] = job.mock_model.scale_factor
    if collapses_groups(job.config) and job.config.mock.galaxies != "haloes":
        values["survey"]["collapse_groups"] = False  # galaxies from the model are in no groups
    is_periodic = job.config.mock.galaxies != "haloes" or job.config.mock.parent_factor == 1
    if is_periodic and has_surroundings(job.config):
        values["surroundings"]["beyond_box"] = False
    text = config_text(values)

    is_same_mock = config_path.is_file() and config_path.read_bytes() == text.encode()
    missing = [name for name in (_CATALOGUE, _TRUTH, _CONFIG) if not (directory / name).exists()]
    if is_same_mock and not missing:
        return config_path
    require(
        is_same_mock or len(missing) == 3,
        f"{directory} already has a {_CATALOGUE}, {_TRUTH} or {_CONFIG}. Choose another directory.",
    )

    mock = _made(job, progress)
    with atomically(config_path) as partial:
        partial.write_text(text, encoding="utf-8")
    mock.catalogue.write(directory / _CATALOGUE, overwrite=True)
    attributes = {"config": text, "catalogue_sha256": file_digest(directory / _CATALOGUE)}
    files.write(
        directory / _TRUTH,
        mock.truth | {"box": job.grid.box, "centre": job.grid.centre},
        attributes,
    )
    return config_path


def _made(job: Job, progress: bool) -> Mock:
    config, settings = job.config, job.config.mock.model_dump(exclude_none=True)
    kind = settings.pop("galaxies", "model")
    require_choice("kind of mock galaxies", kind, ("model", "haloes"))
    require(
        config.mock.total or not config.survey.distance_bins,
        "A mock with distance_bins needs mock.total, its number of galaxies.",
    )
    if kind == "model":
        for key in ("recipe", "parent_factor", "particle_factor"):
            require(key not in settings, f'mock.{key} needs mock.galaxies = "haloes".')
        every = np.arange(len(job.selection.subcatalogues))
        settings["parameters"] = job.held(every) | settings["parameters"]
        settings |= job.laws.of_galaxies | {"p": job.laws.primordial.p}
        return make_mock(job.mock_model, job.selection, seed=config.seed, **settings)

    from manticore.mocks.observing import make_halo_mock

    require(
        not settings.pop("parameters"),
        "Galaxies in haloes follow no bias law, so they take no mock.parameters.",
    )
    model = job.mock_model
    require(
        model.scale_factor == 1 and not (model.on_light_cone or model.redshift_error),
        "A halo mock shows today's field with exact redshifts. It needs forward.scale_factor = 1, "
        "no light cone and no redshift_error.",
    )
    settings |= {"seed": config.seed, "device": config.device, "progress": progress}
    return make_halo_mock(job.grid, job.cosmology, job.selection, **settings)


def write_demo(directory: Path, changes: Sequence[str] = (), progress: bool = False) -> Path:
    """As `write_mock`, for the demo's survey after the `changes`. Its simulation is coarse."""
    template = _write_demo_template(directory)
    config = load_config(template, changes)
    if config.mock.galaxies == "haloes" and config.mock.particle_factor is None:
        factor = int(np.ceil(Job(config).grid.spacing / _DEMO_SPACING))
        config = load_config(template, [*changes, f"mock.particle_factor={factor}"])
    return write_mock(Job(config), directory, progress)


def _write_demo_template(directory: Path) -> Path:
    """Writes two made-up completeness maps, shaped like 2M++'s, and a config that uses them."""
    import healpy

    nside = 32
    directions = pixel_directions(nside)
    _, dec = angles(directions)
    longitude, latitude = angles(directions @ rotation_to("galactic").T)
    near_bulge = (longitude < 30) | (longitude > 330)
    bright = (abs(latitude) > np.where(near_bulge, 10, 5)) * np.where(
        abs(latitude) < 15, 0.85, 0.97
    )
    faint = 0.8 * ((dec < 0) & (abs(latitude) > 10)) + 0.9 * ((dec >= 0) & (latitude > 35))

    for name, values in {"bright.fits": bright, "faint.fits": faint}.items():
        if not (directory / name).exists():
            with atomically(directory / name) as partial:
                healpy.write_map(partial, values, coord="C", dtype=np.float32)
    template = directory / "template.toml"
    if not template.exists():
        with atomically(template) as partial:
            partial.write_text(demo_text(), encoding="utf-8")
    return template
