import base64
import re

import pytest

from straystars.cli import main
from tests.browser import chromium_tab, find_chromium
from tests.searches import HOSTILE, NO_PARALLAX, PLEIAD, S5_HVS1, finished

pytestmark = pytest.mark.skipif(find_chromium() is None, reason="there is no chromium on the PATH")

COPY = S5_HVS1 + 128
ROWS = "[...document.querySelectorAll('.live tbody tr')].filter(row => row.offsetHeight)"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    directory = finished("characterise", tmp_path_factory.mktemp("page"))
    assert main(["report", str(directory)]) == 0
    return directory / "report.html"


@pytest.fixture(scope="module")
def browser():
    with chromium_tab() as tab:
        yield tab


@pytest.fixture
def tab(browser, page):
    browser.open(page)
    yield browser
    assert browser.faults == []


def shown(tab):
    return [int(text) for text in tab.evaluate(f"{ROWS}.map(row => row.cells[1].innerText)")]


def sort_by(tab, title):
    tab.evaluate(f"[...document.querySelectorAll('th button')].find(one => one.innerText == '{title}').click()")
    return shown(tab)


def enter(tab, control, value):
    tab.evaluate(
        f"{{const c = document.querySelector('{control}'); c.value = '{value}'; c.dispatchEvent(new Event('input'))}}"
    )
    return shown(tab)


def test_it_is_whole_without_a_network_and_users_text_stays_text(tab, page):
    assert [address for address in tab.requests if not address.startswith("data:")] == [page.as_uri()]
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 100)") == [True] * (4 + 3)
    assert tab.evaluate("document.scripts.length") == 1
    assert HOSTILE[:50] in tab.evaluate("document.querySelector('.live').innerText")


def test_the_table_sorts_by_exact_ids_and_by_numbers_with_missing_ones_last(tab):
    assert sort_by(tab, "Source id") == [PLEIAD, NO_PARALLAX, S5_HVS1, COPY]
    assert sort_by(tab, "Source id") == [COPY, S5_HVS1, NO_PARALLAX, PLEIAD]
    assert sort_by(tab, "Speed") == [PLEIAD, COPY, S5_HVS1, NO_PARALLAX]
    assert sort_by(tab, "Speed") == [S5_HVS1, COPY, PLEIAD, NO_PARALLAX]


def test_the_table_filters_and_saves_what_it_shows(tab, tmp_path):
    assert enter(tab, "input", "pleiad") == [PLEIAD]
    assert enter(tab, "input", COPY) == [COPY]
    assert len(enter(tab, "input", "")) == 4
    assert set(enter(tab, "select", "uncertain")) == {COPY, NO_PARALLAX}
    order = sort_by(tab, "Source id")
    tab.call("Page.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    tab.evaluate("document.querySelector('.latex').click()")
    tab.wait_for("Page.downloadProgress", state="completed")
    latex = (tmp_path / "candidates.tex").read_text("utf-8")
    assert [int(digits) for digits in re.findall(r"^\d & (\d+) &", latex, re.MULTILINE)] == order
    assert latex.startswith("\\begin{tabular}")
    assert latex.endswith("\\end{tabular}\n")


def test_a_plot_prints_alone_on_one_page_of_its_own_size(tab):
    tab.evaluate("new Promise(printed => { window.print = printed; document.querySelector('.pdf').click(); })")
    pdf = base64.b64decode(tab.call("Page.printToPDF", preferCSSPageSize=True)["data"])
    ((width, height),) = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf)
    assert (float(width) / 72, float(height) / 72) == pytest.approx((5.3, 3.8), abs=0.02)
    assert b"/Subtype /Image" not in pdf  # it is still vectors
    assert tab.evaluate("document.querySelector('.alone')") is None


def test_it_fits_a_phone(browser, page):
    browser.open(page, width=390)
    assert browser.evaluate("document.documentElement.scrollWidth") <= 390
