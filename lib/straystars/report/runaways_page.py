"""The pages of `runaways` and `binaries`, around the figures after Boubert & Evans 2018."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from straystars.catalogue.columns import floats
from straystars.config import Config
from straystars.report.cells import (
    Cell,
    Heading,
    Row,
    Table,
    error_cell,
    interval_cell,
    number_cell,
    spread_cell,
    text_cell,
)
from straystars.report.methods import data_methods
from straystars.report.page import Chapter, Funnel, Methods, Plot, Section, Stage
from straystars.report.stars import FLAGS_HEADING, ID_HEADING, NAME_HEADING
from straystars.report.words import counted, fixed, probability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Stored = Mapping[str, Any]

_PAPER = "Boubert & Evans 2018"
_CAPTIONS = {
    "corner": ("The population's posterior", "Contours hold 68% and 95% of the draws."),
    "sky": ("On the sky", ""),
    "speeds": ("Peculiar speeds and heights", "Without a radial velocity, the speed is that across the sky."),
    "kick_law": ("The fitted kick law", ""),
    "spectral_types": ("Spectral types", "The smoothed share of the stars in each type and luminosity class."),
    "twin_corner": ("The simulated twin's posterior", "Lines mark the truth."),
    "twin_roc": ("Picking out the twin's runaways", ""),
    "rotation": ("Rotation", "Runaway B stars by speed and spin, and the runaway fraction for each definition."),
    "kicks": ("Runaway speeds", "By spectral type, and the log-normal fits that the runaways job can take."),
    "ages_and_companions": ("Ages and fates", ""),
    "natal_kicks": ("The remnant's kick", "Each law, with the runaway fraction that it gives after selection."),
    "heights": ("Heights above the plane", ""),
}
_PARAMETERS = {  # title, unit and scale
    "runaway_fraction": ("Runaway fraction", "%", 100),
    "disc_fraction": ("Disc fraction", "%", 100),
    "length_kpc": ("Scale length of the distances", "kpc", 1),
    "circular_speed_kms": ("Circular speed", "km/s", 1),
    "sun_radius_kpc": ("The Sun's radius from the centre", "kpc", 1),
    **{f"sun_{axis}_kms": (f"The Sun's peculiar {axis.upper()}", "km/s", 1) for axis in "uvw"},
    "kick_mu": ("Mean of ln(kick / km/s)", "", 1),
    "kick_sigma": ("Deviation of ln(kick / km/s)", "", 1),
    "outlier_fraction": ("Outlier fraction", "%", 100),
    "sigma_r_kms": ("Radial dispersion", "km/s", 1),
    "sigma_phi_kms": ("Azimuthal dispersion", "km/s", 1),
    "sigma_z_kms": ("Vertical dispersion", "km/s", 1),
}


def runaways_chapter(population: Stored, stars: pa.Table, figures: Mapping[str, "Figure"], config: Config) -> Chapter:
    catalogue, fraction = population["catalogue"], population["runaway_fraction"]
    sections = [Section("The sample", funnels=[_sample_funnel(catalogue)])]
    cite = {_PAPER: "the mixture model", "Carpenter+2017": "Stan"}
    text = [data_methods(stars["release"].unique().to_pylist(), config, cite)]
    headline, details = f"None of {counted(catalogue['rows'], 'row')} could be fitted.", []
    if fraction is not None:
        fitted, sampler = counted(catalogue["fitted"], "star"), population["sampler"]
        headline = f"Runaways are {fraction['median']:.1%} ({fraction['lo']:.1%} to {fraction['hi']:.1%}) of {fitted}."
        if population["kick_law"]["name"] == "none":
            headline = f"Fitted {fitted} as disc stars and outliers alone, with no runaways."
        details = [
            f"Of these, {(floats(stars, 'p_runaway') > 0.5).sum():,} are more likely than not to be runaways, "
            f"{catalogue['with_radial_velocity']:,} have a radial velocity, and "
            f"{catalogue['errors_inflated']:,} had their errors inflated for a high RUWE."
        ]
        sections.append(Section("The population", tables=[_parameter_table(population)], plots=_plots(figures)))
        sections.append(Section("The stars", tables=[_star_table(stars, config.report.table_rows)]))
        text.append(
            f"The stars were fitted as a mixture of disc stars, runaways and outliers ({_PAPER}), with the kick law "
            f"{_kick_law(population['kick_law'])}. Stan drew {sampler['chains']} chains of {sampler['draws']:,}. The "
            f"largest R-hat was {sampler['largest_rhat']:.3f}, the fewest effective draws "
            f"{sampler['fewest_effective_draws']:,.0f}, and {sampler['divergences']} draws diverged. Ranges run from "
            f"the 16th to the 84th percentile. The random seed was {config.seed}."
        )
    return Chapter("Runaway stars", headline, details, sections, Methods(list(filter(None, text)), cite))


def binaries_chapter(prediction: Stored, figures: Mapping[str, "Figure"], config: Config) -> Chapter:
    settings, (every, selected) = config.binaries, (prediction[view] for view in ("all", "selected"))
    whose = "the input's" if prediction["spectral_types"] else "Hipparcos's Be"
    headline = (
        f"Binaries make runaways of {_estimate(every['runaway_fraction'], 100).text}% of all Be stars, and of "
        f"{_estimate(selected['runaway_fraction'], 100).text}% of those with {whose} spectral types."
    )
    effective = prediction["effective_binaries"]["selected_runaways"]
    details = [
        f"{counted(prediction['binaries'], 'binary', 'binaries')} were evolved, and {len(prediction['stopped']):,} had "
        f"to be stopped. The selected runaways rest on an effective {effective:,.0f} of them. Errors are those of this "
        "sampling alone, not of the physics."
    ]
    views = {"All Be stars": every, "With the catalogue's types": selected}
    headings = [
        Heading("Quantity", lambda row: Cell(_title_of(row["key"])), is_number=False),
        *(Heading(title, partial(_quantity, found)) for title, found in views.items()),
    ]
    table = Table.of(headings, [{"key": key} for key in every])
    criterion = f"spins at {settings.critical_ratio:g} of break-up or more"
    if settings.criterion != "rotation":
        criterion = f"has gained {settings.accreted_share:.0%} of its birth mass"
    text = (
        f"Binaries of metallicity {settings.metallicity:g} were evolved with COSMIC, in place of the binary_c of "
        f"{_PAPER}. A B star counts as a Be star if it {criterion}. Remnants were kicked by the law "
        f"{settings.natal_kick}. The random seed was {config.seed}."
    )
    cite = {_PAPER: "the prediction and its selection function", "Breivik+2020": "COSMIC", "Hurley+2002": "its physics"}
    sections = [Section("The prediction", tables=[table]), Section("Figures", plots=_plots(figures))]
    return Chapter("Binary population synthesis", headline, details, sections, Methods([text], cite))


def _plots(figures: Mapping[str, "Figure"]) -> list[Plot]:
    captions = {name: _CAPTIONS.get(name, (_title_of(name), "")) for name in figures}
    return [Plot(name, title, figures[name], caption) for name, (title, caption) in captions.items()]


def _sample_funnel(catalogue: Stored) -> Funnel:
    stages = [Stage("Rows read", catalogue["rows"])]
    for cause, rows in {"duplicate": catalogue["duplicates"], **catalogue["left_out"]}.items():
        if rows:
            stages.append(Stage(f"Less {cause.replace('_', ' ')}", stages[-1].left - rows, f"{rows:,} left out"))
    return Funnel("From the lists to the fit", [*stages, Stage("Fitted", catalogue["fitted"])])


def _parameter_table(population: Stored) -> Table:
    rows = []
    for name, found in population.items():
        if isinstance(found, dict) and "rhat" in found:
            title, unit, scale = _PARAMETERS.get(name, (name, "", 1))
            value = spread_cell(*(scale * found[key] for key in ("median", "lo", "hi")))
            rows.append({**found, "title": f"{title} ({unit})" if unit else title, "value": value})
    headings = [
        Heading("Parameter", lambda row: Cell(row["title"]), is_number=False),
        Heading("Posterior", lambda row: row["value"]),
        Heading("R-hat", lambda row: Cell(fixed(row["rhat"], 3))),
        Heading("Effective draws", lambda row: Cell(fixed(row["bulk_effective_draws"]))),
    ]
    return Table.of(headings, rows)


def _star_table(stars: pa.Table, most_rows: int) -> Table:
    rows = stars[:most_rows].to_pylist()
    optional = {
        "name": NAME_HEADING,
        "spectral_type": Heading("Type", lambda row: text_cell(row["spectral_type"]), is_number=False),
    }
    headings = [
        ID_HEADING,
        *(heading for name, heading in optional.items() if any(row.get(name) for row in rows)),
        Heading("P(runaway)", lambda row: number_cell(row["p_runaway"], probability)),
        Heading("P(outlier)", lambda row: number_cell(row["p_outlier"], probability)),
        Heading("Kick, if a runaway", partial(interval_cell, name="kick_kms"), "km/s"),
        Heading("Distance", partial(interval_cell, name="distance_kpc"), "kpc"),
        Heading("Height", partial(interval_cell, name="height_kpc"), "kpc"),
        FLAGS_HEADING,
    ]
    note = f"The {len(rows):,} likeliest runaways of {counted(len(stars), 'star')}." * (len(rows) < len(stars))
    return Table.of(headings, rows, note, "runaways")


def _kick_law(law: Stored) -> str:
    shape = zip(law.get("mus", ()), law.get("sigmas", ()), strict=True)
    return law["name"] + "".join(f" (mu = {mu:.3g}, sigma = {sigma:.3g})" for mu, sigma in shape)


def _estimate(found: Stored, scale: float) -> Cell:
    value, error = (None if found[key] is None else scale * found[key] for key in ("value", "error"))
    return error_cell({"estimate": value, "estimate_error": error}, "estimate")


def _quantity(found: Stored, row: Row) -> Cell:
    return _estimate(found[row["key"]], 100 if row["key"].endswith("_fraction") else 1)


def _title_of(key: str) -> str:
    words = key.capitalize().replace("_fraction", " fraction (%)").replace("_kms", " (km/s)").replace("_myr", " (Myr)")
    return words.replace("_", " ")
