"""All the stars of a search at once: on the sky, in speed against radius, and in two classic diagrams."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from straystars.catalogue.columns import booleans, floats
from straystars.catalogue.flags import has_flag
from straystars.classify.features import with_outside_measurements
from straystars.config import Config
from straystars.galaxy.escape import escape_speed_kms
from straystars.galaxy.frames import Frame, galactic_coordinates
from straystars.galaxy.photometry import distance_modulus
from straystars.infer.flags import SPEED_LOWER_BOUND
from straystars.infer.speeds import TOOMRE_THICK_KMS, TOOMRE_THIN_KMS
from straystars.report.page import Plot
from straystars.report.style import BLUE, GREY, INK, PALE, VERDICT_LOOKS, new_figure, plain_log_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SIMPLE_INPUTS = (
    "ra", "dec", "parallax", "parallax_error", "pmra", "pmdec", "radial_velocity", "phot_g_mean_mag", "bp_rp",
    "spec_distance_pc", "spec_distance_pc_error", "spec_radial_velocity",
)  # fmt: skip

_MOST_OF_A_GROUP = 4000
_MOST_AS_VECTORS = 300  # a larger group is drawn as a picture, to keep the file small
_MOST_WITH_ERRORS = 60
_MOST_LINEAR_KMS = 4000.0  # on a longer linear axis the escape band is a line
_WILLIAMS_REACH_KPC = 50.0


@dataclass(frozen=True)
class Group:
    """Stars that share a symbol. `numbers` are their card numbers, or 0."""

    label: str
    stars: pa.Table
    numbers: np.ndarray
    style: dict[str, Any]


def verdict_groups(candidates: pa.Table, numbered: int) -> Iterator[Group]:
    """The dullest first, so that the best are drawn on top."""
    verdicts = candidates["verdict"].to_numpy()
    for verdict, (colour, marker) in reversed(VERDICT_LOOKS.items()):
        if len(rows := np.flatnonzero(verdicts == verdict)):
            size = float(np.clip(18 * len(rows) ** -0.33, 1.6, 6)) * (1.6 if marker == "*" else 1)
            drawn = np.union1d(rows[rows < numbered], _thinned(rows))
            style = {"color": colour, "marker": marker, "markersize": size}
            yield Group(
                _label(verdict, drawn, len(rows)), candidates.take(drawn), (drawn + 1) * (drawn < numbered), style
            )


def simple_group(name: str, stars: pa.Table, total: int, config: Config, is_background: bool) -> Group:
    """Stars that were not characterised. Each is put at the inverse of its parallax, if that is well measured."""
    stars = stars.take(_thinned(np.arange(len(stars))))
    rows = with_outside_measurements(pa.record_batch({name: floats(stars, name) for name in SIMPLE_INPUTS}))
    ra, dec, parallax, error, *motion = (floats(rows, name) for name in SIMPLE_INPUTS[:7])
    is_measured = (parallax > 0) & (parallax >= config.verdict.parallax_over_error * error)
    distance = 1 / np.where(is_measured, parallax, np.nan)
    position, velocity = Frame.from_sun(config.sun).to_galactocentric(ra, dec, distance, *motion)
    values = {"distance_kpc": distance, "distance_measured": is_measured}
    values |= {"r_gc_kpc": np.linalg.norm(position, axis=1), "v_gc_kms": np.linalg.norm(velocity, axis=1)}
    values |= dict(zip(("u_kms", "v_kms", "w_kms"), velocity.T, strict=True))
    style = {"color": PALE, "markersize": 2.2} if is_background else {"color": BLUE, "markersize": 4}
    table = pa.table(dict(zip(rows.schema.names, rows.columns, strict=True)) | values)
    return Group(_label(name, stars, total), table, np.zeros(len(stars), int), style | {"marker": "o"})


def diagrams(groups: list[Group], config: Config) -> list[Plot]:
    return [_sky(groups), _speeds(groups), _toomre(groups, config), _colours(groups)]


def _sky(groups: list[Group]) -> Plot:
    figure, axes = _panel(left=0.07, right=0.99, bottom=0.25, top=0.99)
    along, up = np.linspace(-180, 180, 61), np.linspace(-90, 90, 61)
    for b in range(-60, 61, 30):
        axes.plot(*_hammer(along, np.full(61, b)), color=PALE, linewidth=0.4 if b else 0.9, zorder=0)
        x, y = _hammer(np.array(180), np.array(b))
        axes.text(x - 0.07, 1.13 * y, f"{b}°".replace("-", "\N{MINUS SIGN}"), ha="right", va="center", size=9)
    for l in range(-180, 181, 60):
        is_edge = abs(l) == 180
        axes.plot(*_hammer(np.full(61, l), up), color=INK if is_edge else PALE, linewidth=0.6 if is_edge else 0.4)
        if not is_edge:
            axes.text(_hammer(np.array(l), np.array(0))[0] + 0.03, -0.15, f"{l % 360}°", color=GREY, size=9)
    for group in groups:
        l_deg, b_deg = galactic_coordinates(floats(group.stars, "ra"), floats(group.stars, "dec"))
        _scatter(axes, group, *_hammer((l_deg + 180) % 360 - 180, b_deg))
        axes.plot([], [], group.style["marker"], color=group.style["color"], markersize=6, label=group.label)
    axes.set(aspect="equal", xlim=(-2.9, 2.9), ylim=(-1.5, 1.5))
    axes.set_axis_off()
    figure.legend(loc="upper center", bbox_to_anchor=(0.52, 0.26), ncols=2, reverse=True)
    caption = "Galactic coordinates, in an equal-area projection. Open symbols have no measured distance."
    return Plot("sky", "On the sky", figure, caption)


def _hammer(l_deg: np.ndarray, b_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hammer's projection, with longitude rising to the left."""
    half, b = np.radians(l_deg) / 2, np.radians(b_deg)
    scale = np.sqrt(2 / (1 + np.cos(b) * np.cos(half)))
    return -2 * scale * np.cos(b) * np.sin(half), scale * np.sin(b)


def _speeds(groups: list[Group]) -> Plot:
    figure, axes = _panel("Galactocentric radius (kpc)", "Galactocentric speed (km/s)")
    radii, speeds = (_all(groups, name) for name in ("r_gc_kpc", "v_gc_kms"))
    radius = np.geomspace(max(0.8 * radii.min(initial=4), 1e-4), 1.3 * radii.max(initial=30), 80)
    curves = escape_speed_kms(radius[:, None], *np.random.default_rng(0).standard_normal((2, 2000)))
    for percent in (2.3, 15.9):
        band = np.percentile(curves, [percent, 100 - percent], axis=1)
        axes.fill_between(radius, *band, color=BLUE, alpha=0.1, linewidth=0)
    for part, line in ((radius[radius <= _WILLIAMS_REACH_KPC], "-"), (radius, ":")):
        axes.plot(part, escape_speed_kms(part), line, color=BLUE, linewidth=1, zorder=1)
    axes.text(radius[-2], 1.05 * escape_speed_kms(radius[-16], 2), "escape speed", color=BLUE, ha="right", size=10)
    top = max(800, min(1.05 * _all(groups, "v_gc_kms_hi").max(initial=0), 1.5 * speeds.max(initial=0)))
    top = max(top, 1.1 * speeds.max(initial=0))
    for group in groups:
        x, y, low, high = (floats(group.stars, n) for n in ("r_gc_kpc", "v_gc_kms", "v_gc_kms_lo", "v_gc_kms_hi"))
        bars = {"color": group.style["color"], "linewidth": 0.7}
        is_bound = has_flag(group.stars, SPEED_LOWER_BOUND)
        if len(x) <= _MOST_WITH_ERRORS:
            axes.hlines(y, floats(group.stars, "r_gc_kpc_lo"), floats(group.stars, "r_gc_kpc_hi"), **bars)
            axes.vlines(x, low, high, **bars)
        _scatter(axes, group, x, y, is_bound)
    axes.set(xlim=radius[[0, -1]], ylim=(0, top))
    plain_log_axis(axes, "x")
    if top > _MOST_LINEAR_KMS:
        axes.set_ylim(bottom=max(0.8 * speeds.min(initial=100), 1))
        plain_log_axis(axes, "y")
    _note_if_empty(axes, groups, ("v_gc_kms",), "a distance and a speed")
    caption = (
        "The escape speed is that of Williams+2017, with its 1 and 2 sigma bands, and dotted where it is extrapolated. "
        "Bars run from the 16th to the 84th percentile. An arrowhead marks a lower bound, for a star with no radial "
        "velocity."
    )
    return Plot("speed_radius", "Speed against radius", figure, caption)


def _toomre(groups: list[Group], config: Config) -> Plot:
    figure, axes = _panel("V (km/s)", "√(U² + W²) (km/s)")
    rest_kms, angle = Frame.from_sun(config.sun).lsr_velocity_kms[1], np.linspace(0, np.pi, 60)
    for speed in (TOOMRE_THIN_KMS, TOOMRE_THICK_KMS):
        axes.plot(rest_kms + speed * np.cos(angle), speed * np.sin(angle), "--", color=INK, linewidth=0.7, zorder=3)
    for group in groups:
        u, v, w = (floats(group.stars, f"{axis}_kms") for axis in "uvw")
        _scatter(axes, group, v, np.hypot(u, w))
    axes.update_datalim([(-400, 0), (500, 500)])
    axes.set_ylim(bottom=0)
    _note_if_empty(axes, groups, ("u_kms",), "a distance and a radial velocity")
    caption = (
        f"Velocities in the Galaxy's rest frame, of the stars that have a radial velocity. Near the Sun, the thin disc "
        f"lies within {TOOMRE_THIN_KMS:g} km/s of the local standard of rest, and the thick disc within "
        f"{TOOMRE_THICK_KMS:g} (dashed)."
    )
    return Plot("toomre", "Toomre diagram", figure, caption)


def _colours(groups: list[Group]) -> Plot:
    figure, axes = _panel("BP \N{MINUS SIGN} RP (mag)", "absolute G (mag)")
    for group in groups:
        absolute = floats(group.stars, "phot_g_mean_mag") - distance_modulus(floats(group.stars, "distance_kpc"))
        _scatter(axes, group, floats(group.stars, "bp_rp"), absolute)
    axes.update_datalim([(-0.3, -2), (2.5, 10)])
    axes.autoscale_view()
    axes.invert_yaxis()
    _note_if_empty(axes, groups, ("distance_kpc", "phot_g_mean_mag", "bp_rp"), "a distance and a colour")
    caption = "The stars that have Gaia photometry, at their median distances. Dust is not corrected for."
    return Plot("colour_magnitude", "Colour and magnitude", figure, caption)


def _scatter(axes: "Axes", group: Group, x: np.ndarray, y: np.ndarray, is_bound: np.ndarray | None = None) -> None:
    from matplotlib.patheffects import withStroke

    style: dict[str, Any] = {**group.style, "rasterized": len(x) > _MOST_AS_VECTORS}
    shape = style.pop("marker")
    style["markeredgewidth"] = min(0.15 * style["markersize"], 0.9)
    is_open = ~booleans(group.stars, "distance_measured") & ("verdict" in group.stars.schema.names)
    is_bound = np.zeros(len(x), bool) if is_bound is None else is_bound
    for chosen, fill in ((~is_open, style["color"]), (is_open, "white")):
        for rows, marker in ((chosen & ~is_bound, shape), (chosen & is_bound, "^")):
            if rows.any():
                axes.plot(x[rows], y[rows], marker, markerfacecolor=fill, **style)
    for row in np.flatnonzero((group.numbers > 0) & np.isfinite(x + y)):
        label = axes.annotate(str(group.numbers[row]), (x[row], y[row]), (4, 4), textcoords="offset points")
        label.set(weight="bold", path_effects=[withStroke(linewidth=2, foreground="white")])


def _note_if_empty(axes: "Axes", groups: list[Group], columns: tuple[str, ...], lacked: str) -> None:
    if not any(np.isfinite(sum(floats(group.stars, name) for name in columns)).any() for group in groups):
        axes.text(0.5, 0.93, f"None of these stars has {lacked}.", color=GREY, ha="center", transform=axes.transAxes)


def _panel(across: str = "", up: str = "", **margins: float) -> tuple["Figure", "Axes"]:
    """Fixed margins, since a layout engine would double the time that a figure takes."""
    margins = margins or {"left": 0.125, "right": 0.98, "bottom": 0.13, "top": 0.98}
    figure = new_figure(5.3, 3.8, None)
    return figure, figure.subplots(gridspec_kw=margins, subplot_kw={"xlabel": across, "ylabel": up})


def _all(groups: list[Group], name: str) -> np.ndarray:
    values = np.concatenate([[], *(floats(group.stars, name) for group in groups)])
    return values[np.isfinite(values)]


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: max(-(-len(rows) // _MOST_OF_A_GROUP), 1)]


def _label(name: str, drawn: Any, total: int) -> str:
    return f"{name} ({total:,})" if len(drawn) == total else f"{name} ({len(drawn):,} of {total:,})"
