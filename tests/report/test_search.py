import re
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord

import straystars
from straystars.config import Config
from straystars.config.load import with_settings
from straystars.config.report import Report
from straystars.report.page import PAGE, files_of_page
from straystars.report.reasons import DECLARING
from straystars.report.search_page import Search, search_chapter
from straystars.report.stars import links_of
from straystars.report.style import plot_style
from tests.searches import S5_HVS1, four_stars, multiplied

SETTINGS = {"release": "dr2", "traceback.potentials": "fiducial", "traceback.orbits": 64, "traceback.time_myr": 300}
CONFIG = with_settings(Config(), SETTINGS)


def chapter_of(candidates, **settings):
    return search_chapter(Search(candidates, candidates, CONFIG, True, None), Report(**settings))


@pytest.fixture(scope="module")
def candidates():
    return straystars.characterise(four_stars(), settings=SETTINGS)


@pytest.fixture(scope="module")
def plots(candidates):
    chapter = chapter_of(candidates)
    return {plot.name: plot.figure for plot in chapter.plots()}


def points(axes, marker):
    return np.vstack([line.get_xydata() for line in axes.lines if line.get_marker() == marker])


def test_each_diagram_puts_s5_hvs1_where_its_row_says(candidates, plots):
    star = candidates.to_pylist()[0]
    expected = {
        "speed_radius": (star["r_gc_kpc"], star["v_gc_kms"]),
        "toomre": (star["v_kms"], np.hypot(star["u_kms"], star["w_kms"])),
        "colour_magnitude": (-0.27, 16.02 - 5 * np.log10(100 * star["distance_kpc"])),
    }
    for name, place in expected.items():
        assert points(plots[name].axes[0], "D") == pytest.approx(np.array([place]))
    assert points(plots["speed_radius"].axes[0], "^")[0, 1] == candidates["v_gc_kms"][1].as_py()  # a lower bound


def test_the_sky_map_is_matplotlibs_hammer_projection_seen_from_inside(plots):
    from matplotlib.projections.geo import HammerAxes

    sky = SkyCoord(343.715345, -51.195607, unit="deg").galactic
    expected = HammerAxes.HammerTransform(1).transform([[-sky.l.wrap_at("180d").rad, sky.b.rad]])
    assert points(plots["sky"].axes[0], "D") == pytest.approx(expected, abs=1e-5)


def test_a_card_has_the_sun_and_the_centre_in_place_and_orbits_that_lead_back(plots):
    _, crossing, above, side = plots[f"star_dr2_{S5_HVS1}"].axes
    for axes, sun in ((above, (-8.122, 0)), (side, (-8.122, 0.0208))):
        assert points(axes, "+").tolist() == [[0, 0]]
        assert points(axes, ".")[0] == pytest.approx(sun, abs=1e-3)
    orbits = [line.get_xydata() for line in side.lines if len(line.get_xydata()) > 100]
    assert len(orbits) == 16
    assert all(orbit[0, 1] < orbit[-1, 1] for orbit in orbits)  # it flies south
    assert len(crossing.collections[0].levels) == 2
    assert len(plots[f"star_dr2_{S5_HVS1 + 128}"].axes) == 2  # no radial velocity, no orbits


def test_links_are_by_id_or_else_by_position_and_a_mock_has_none():
    star = {"source_id": S5_HVS1, "release": "dr2", "ra": 343.715345, "dec": -51.195607}

    def queries(**changes):
        return {name: parse_qs(urlsplit(link).query) for name, link in links_of(star | changes, CONFIG).items()}

    assert queries()["SIMBAD"] == {"Ident": [f"Gaia DR2 {S5_HVS1}"]}
    assert queries()["Gaia archive"]["QUERY"] == [f"SELECT * FROM gaiadr2.gaia_source WHERE source_id = {S5_HVS1}"]
    for changes in ({"source_id": -5}, {"source_id": 3}, {"release": "unknown"}):
        assert [query["Coord"] for query in queries(**changes).values()] == [["343.715345 -51.195607"]]
    assert queries(release="mock") == {}


def test_an_inputs_own_columns_do_not_pass_for_ours(candidates):
    own = candidates.append_column("p_hvs", pa.array(["high"] * 4)).append_column("population", pa.array([1, 2, 3, 4]))
    table = chapter_of(own, cards=1).parts[1].tables[1]
    assert {"Score", "Truly"}.isdisjoint(heading.title for heading in table.headings)


def test_the_largest_page_is_under_ten_megabytes(candidates):
    with pytest.raises(ValueError, match="less than or equal"):
        Report(cards=21)
    with plot_style():
        chapter = chapter_of(multiplied(candidates, 30_000), cards=20, table_rows=2000)
        page = files_of_page([chapter], with_pdf=False)[PAGE]
    assert page.count(b'<article class="card') == 20
    assert b"the first 2,000 of 30,000 stars" in page
    assert len(page) < 9e6


def test_every_module_that_declares_a_flag_is_known_to_the_page():
    package = Path(straystars.__file__).parent
    files = [
        file for file in package.rglob("*.py") if re.search(r"^\w+ = Flag\(", file.read_text("utf-8"), re.MULTILINE)
    ]
    assert {".".join(file.relative_to(package).with_suffix("").parts) for file in files} == set(DECLARING)
