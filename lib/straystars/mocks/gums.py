"""The Gaia Universe Model Snapshot as a background: the archive's `gaia_universe_model`, or VizieR's VI/137."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from straystars.catalogue.files import InputFile
from straystars.catalogue.formats.table_file import naming_faults
from straystars.catalogue.read import read_batches
from straystars.catalogue.values import to_floats
from straystars.config import Config
from straystars.errors import InputError
from straystars.galaxy.frames import Frame
from straystars.mocks.columns import to_table
from straystars.mocks.observe import observe
from straystars.mocks.sampling import collect, derived_ids, injected_per_star, source_of
from straystars.mocks.stars import Stars, concatenate, count, motion, take
from straystars.seeds import generator

# Our name: the archive's, then VizieR's. Case and punctuation are ignored.
_NEEDED = {
    "ra": ("ra", "RAICRS", "RAJ2000"),
    "dec": ("dec", "DEICRS", "DEJ2000"),
    "distance_pc": ("barycentric_distance", "r"),
    "pmra": ("pmra",),
    "pmdec": ("pmdec", "pmDE"),
    "radial_velocity": ("radial_velocity", "RV"),
    "g": ("mag_g", "Gmag"),
    "bp": ("mag_bp", "GBmag"),
    "rp": ("mag_rp", "GRmag"),
    "teff_k": ("teff",),
    "logg": ("logg",),
    "feh": ("feh",),
    "population": ("population", "Pop"),
}
_OPTIONAL = {
    "mass_msun": ("mass",),
    "age_gyr": ("age",),
    "a0_mag": ("av",),
    "system_name": ("source_extended_id",),
    "host": ("Host",),
}
_POPULATION_CODES = (1, 2, 3, 4)  # in the order of POPULATIONS


def gums_columns(names: Sequence[str]) -> dict[str, str] | None:
    """Our name for each column that we read of a GUMS file, or None if these are not a GUMS file's columns."""
    by_key = {_key(name): name for name in names}
    found = {
        ours: by_key[keys[0]]
        for ours, spellings in (_NEEDED | _OPTIONAL).items()
        if (keys := [key for key in map(_key, spellings) if key in by_key])
    }
    if "parallax" in by_key or "plx" in by_key or not {"distance_pc", "g"} <= found.keys():
        return None
    if missing := [" or ".join(spellings) for ours, spellings in _NEEDED.items() if ours not in found]:
        raise InputError(f"it looks like GUMS, but has no column {missing[0]}.")
    return found


def observed_gums(file: InputFile, columns: dict[str, str], stream: str, config: Config) -> Iterator[pa.Table]:
    """For each batch of the file, its stars as Gaia would see them, with ejected stars and runaways added."""
    settings, frame = config.simulate, Frame.from_sun(config.sun)

    def see(stars: Stars, rng: np.random.Generator) -> Stars:
        return observe(stars, settings, rng)

    for number, batch in enumerate(read_batches(file, config, set(columns.values()))):
        rng = generator(config.seed, "gums", stream, number)
        with naming_faults(file.location):
            groups = [see(_true_stars(batch, columns, frame), rng)]
        for kind, per_star in injected_per_star(settings).items():
            if wanted := int(per_star * count(groups[0]) + rng.random()):
                groups.append(collect(source_of(kind, config), see, wanted, rng))
        seen = concatenate(groups)
        seen.pop("true_weight", None)  # the file may hold any share of the sky
        yield to_table(seen, derived_ids(np.arange(count(seen)), config, f"gums {stream} {number}"))


def _true_stars(batch: pa.RecordBatch, columns: dict[str, str], frame: Frame) -> Stars:
    """Each star once: a multiple system has rows both for itself and for its members."""
    numeric = {ours: name for ours, name in columns.items() if ours != "system_name"}
    stars = {ours: to_floats(batch[name], name).to_numpy(zero_copy_only=False) for ours, name in numeric.items()}
    is_kept = np.isfinite(sum(stars[name] for name in _NEEDED)) & (stars["distance_pc"] > 0)
    if "system_name" in columns:
        is_system = pc.match_substring(batch[columns["system_name"]].cast(pa.string()), "+").fill_null(False)
        is_kept &= ~is_system.to_numpy(zero_copy_only=False)
    elif "host" in stars:
        is_kept &= stars["host"] == 1
    stars = take(stars, is_kept)
    if len(unknown := np.setdiff1d(stars["population"], _POPULATION_CODES)):
        raise InputError(f"{columns['population']} holds {unknown[0]:g}, but the populations of GUMS are 1 to 4.")
    where = stars["ra"], stars["dec"], stars["distance_pc"] / 1000
    position, velocity = frame.to_galactocentric(*where, stars["pmra"], stars["pmdec"], stars["radial_velocity"])
    return (
        stars
        | motion(frame, position, velocity)
        | {"population": (stars["population"] - _POPULATION_CODES[0]).astype(np.int8)}
        | ({"age_myr": 1000 * stars["age_gyr"]} if "age_gyr" in stars else {})
    )


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
