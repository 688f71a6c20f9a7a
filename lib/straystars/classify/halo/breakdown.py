"""Where a halo model succeeds and fails: its metrics over the sky and in magnitude, and examples of each outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import Column, arrow_schema, floats
from straystars.classify.halo.features import INFRARED, OPTICAL, named_features, outward_and_rotation_kms, phase_space
from straystars.classify.metrics import Outcomes
from straystars.galaxy.frames import Frame, galactic_coordinates

OUTCOMES = ("hit", "false_alarm", "miss", "rejected")

OUTCOME_COLUMNS = (
    Column("halo_model", "The model that was tested.", type=pa.string()),
    Column("outcome", "`hit`, `false_alarm`, `miss`, or `rejected` for a star rightly left out.", type=pa.string()),
    Column("source_id", "The star's identifier.", type=pa.int64()),
    Column("p_halo", "Probability that the star belongs to the stellar halo."),
    Column("l", "Galactic longitude.", "deg"),
    Column("b", "Galactic latitude.", "deg"),
    Column("phot_g_mean_mag", "Apparent G.", "mag"),
    Column("reduced_proper_motion_mag", "G + 5 log(proper motion / (mas/yr)) - 10.", "mag"),
    Column("bp_rp", "BP - RP.", "mag"),
    Column("g_ks", "G - Ks.", "mag"),
    Column(
        "distance_kpc", "1 / parallax. Missing, like all that rests on it, if the parallax is under 3 sigma.", "kpc"
    ),
    Column("absolute_g_mag", "Absolute G, not dereddened.", "mag"),
    Column("absolute_ks_mag", "Absolute Ks, not dereddened.", "mag"),
    Column("v_outward_kms", "v_R. For a model without radial velocities, each velocity takes that as 0.", "km / s"),
    Column("v_rotation_kms", "v_phi, positive in the sense of the disc.", "km / s"),
    Column("v_z_kms", "Velocity towards the north Galactic pole.", "km / s"),
)

_L_EDGES_DEG = np.linspace(-180, 180, 13)
_B_EDGES_DEG = np.array([-90.0, -60, -40, -25, -15, -5, 5, 15, 25, 40, 60, 90])
_G_EDGES_MAG = np.arange(2.0, 23.0)
_SKY_SHAPE = len(_B_EDGES_DEG) - 1, len(_L_EDGES_DEG) - 1
_SHOWN_PARALLAX_SIGMAS = 3.0


@dataclass(frozen=True)
class Tally:
    """By cell: the stars with each of OUTCOMES, and then their summed log loss. Tallies of batches add up."""

    sky: np.ndarray
    magnitude: np.ndarray

    @classmethod
    def empty(cls) -> "Tally":
        return cls(np.zeros((np.prod(_SKY_SHAPE), 5)), np.zeros((len(_G_EDGES_MAG) - 1, 5)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sky + other.sky, self.magnitude + other.magnitude)

    def metrics(self) -> dict[str, Any]:
        """The totals, `sky` (grids by latitude, then longitude) and `magnitude`. What is undefined is None."""
        total = self.sky.sum(axis=0)
        totals = _as_outcomes(total)
        base_rate = np.average(totals.label, weights=totals.weight)
        sky_edges = {"l_edges_deg": _L_EDGES_DEG.tolist(), "b_edges_deg": _B_EDGES_DEG.tolist()}
        return {
            **totals.confusion(0.5),
            "log_loss": total[4] / total[:4].sum(),
            "base_rate_log_loss": Outcomes(np.full(4, base_rate), totals.label, totals.weight).log_loss(),
            "sky": sky_edges | _by_cell(self.sky, _SKY_SHAPE),
            "magnitude": {"g_edges_mag": _G_EDGES_MAG.tolist()} | _by_cell(self.magnitude, (-1,)),
        }


def outcome_of(tested: Outcomes, threshold: float) -> np.ndarray:
    """Each star's index into OUTCOMES."""
    return 2 * ~(tested.score > threshold) + ~tested.label


def tally(rows: pa.RecordBatch, tested: Outcomes, threshold: float) -> Tally:
    """The tally of stars whose scores are probabilities. A star without G is in no bin of magnitude."""
    l, b = galactic_coordinates(floats(rows, "ra"), floats(rows, "dec"))
    g_mag = floats(rows, "phot_g_mean_mag")
    loss = -np.log(np.clip(np.where(tested.label, tested.score, 1 - tested.score), 1e-15, 1))
    values = np.column_stack([np.eye(4)[outcome_of(tested, threshold)], loss]) * tested.weight[:, None]
    cell = np.ravel_multi_index((_bin(b, _B_EDGES_DEG), _bin((l + 180) % 360 - 180, _L_EDGES_DEG)), _SKY_SHAPE)
    found, has_g = Tally.empty(), np.isfinite(g_mag)
    np.add.at(found.sky, cell, values)
    np.add.at(found.magnitude, _bin(g_mag[has_g], _G_EDGES_MAG), values[has_g])
    return found


def outcome_table(
    rows: pa.RecordBatch, model: str, probability: np.ndarray, outcome: np.ndarray, is_6d: bool, frame: Frame
) -> pa.Table:
    """OUTCOME_COLUMNS of these stars."""
    l, b = galactic_coordinates(floats(rows, "ra"), floats(rows, "dec"))
    g_mag, proper_motion = floats(rows, "phot_g_mean_mag"), np.hypot(floats(rows, "pmra"), floats(rows, "pmdec"))
    place, features = phase_space(rows, frame), named_features(rows, frame)
    velocity = place.velocity_kms if is_6d else place.pseudo_velocity_kms
    outward_kms, rotation_kms = outward_and_rotation_kms(place.position_kpc, velocity)
    has_distance = floats(rows, "parallax") >= _SHOWN_PARALLAX_SIGMAS * floats(rows, "parallax_error")
    at_distance = {
        "distance_kpc": place.distance_kpc,
        "v_outward_kms": outward_kms,
        "v_rotation_kms": rotation_kms,
        "v_z_kms": velocity[:, 2],
        **{magnitude: features[magnitude] for _, magnitude in (OPTICAL, INFRARED)},
    }
    values = {
        "halo_model": [model] * rows.num_rows,
        "outcome": np.array(OUTCOMES)[outcome],
        "source_id": rows["source_id"],
        "p_halo": probability,
        "l": l,
        "b": b,
        "phot_g_mean_mag": g_mag,
        "reduced_proper_motion_mag": g_mag + 5 * np.log10(np.where(proper_motion > 0, proper_motion, np.nan)) - 10,
        **{colour: features[colour] for colour, _ in (OPTICAL, INFRARED)},
        **{name: np.where(has_distance, found, np.nan) for name, found in at_distance.items()},
    }
    arrays = [pa.array(values[column.name], column.type, from_pandas=True) for column in OUTCOME_COLUMNS]
    return pa.table(arrays, schema=arrow_schema(OUTCOME_COLUMNS))


def _bin(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The first and last bins also hold what lies beyond them."""
    return np.digitize(values, edges[1:-1])


def _as_outcomes(cell: np.ndarray) -> Outcomes:
    return Outcomes(np.array([1.0, 1.0, 0.0, 0.0]), np.array([True, False, True, False]), cell[:4])


def _by_cell(cells: np.ndarray, shape: tuple[int, ...]) -> dict[str, Any]:
    found = [_cell_metrics(cell) for cell in cells]
    return {name: np.array([one[name] for one in found], object).reshape(shape).tolist() for name in found[0]}


def _cell_metrics(cell: np.ndarray) -> dict[str, float | None]:
    hits, false_alarms, misses, rejected, loss = cell.tolist()
    halo, called, stars = hits + misses, hits + false_alarms, hits + false_alarms + misses + rejected
    ratios = _as_outcomes(cell).confusion(0.5)
    return {
        "stars": round(stars),
        "halo_stars": round(halo),
        "recall": round(ratios["recall"], 4) if halo else None,
        "precision": round(ratios["precision"], 4) if called else None,
        "mcc": round(ratios["mcc"], 4) if halo and false_alarms + rejected else None,
        "log_loss": round(loss / stars, 6) if stars else None,
    }
