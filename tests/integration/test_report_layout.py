"""The report's layout in headless Chromium, for simulated measures with three seeds and a clear winner."""

import pandas as pd
import pytest

from helpers.browser import chromium, expect, fits, tabs
from helpers.measures import tables_of
from piano2pop.report import published
from piano2pop.report.columns import columns_of
from piano2pop.report.page import write_page
from piano2pop.report.section import section
from piano2pop.report.tables import Table

pytestmark = pytest.mark.slow

A4_PRINTABLE_WIDTH_PX = 680  # 210 mm less margins of 15 mm, at 96 px per inch.
EMPTY_TABLES = "systems ratios eligibility fallback textures runs spikes corpus evaluated decisions rejected models"
OVERFLOWS = "boxes => boxes.map(box => box.scrollWidth > box.clientWidth)"


def write_simulated_report(config, output_directory):
    """The system `fst` wins every metric except Piano, which the control wins."""
    own_metrics = dict.fromkeys(["crest", "flux", "rolloff", "centroid"], "higher")
    means = {"real": (50, 10), "base": (30, 30), "fst": (45, 14), "rda": (35, 25), "passthrough": (0, 11)}
    figures = {
        system: {"bass": bass, "piano": piano} | {f"own_{name}": bass for name in own_metrics}
        for system, (bass, piano) in means.items()
    }
    results = tables_of(config, figures, seeds=3, own=own_metrics)
    frames = {
        name: frame.assign(condition="real_piano") for name, frame in results.items() if type(frame) is pd.DataFrame
    }
    described = dict.fromkeys(("base", "fst", "rda"), "simulated")
    (output_directory / "tables").mkdir()
    condition = section(
        "real_piano", frames, columns_of(results["listed"], frames["metrics"]), described, output_directory
    )
    values = dict.fromkeys([*EMPTY_TABLES.split(), "beside_published"], Table([], []))
    values |= dict.fromkeys(["synthetic", "departs", "through_codec", "gone", "settings_text", "remarks", "files"], "")
    write_page(
        "index.html",
        output_directory / "index.html",
        settings=config.model_dump(mode="json"),
        conditions=[condition],
        described=described,
        start_runs={},
        published=published,
        skipped=Table(["Song", "Reason"], [["a_long_name_" * 12 + ".mp3", "not audio: no decoder recognises it"]], 2),
        **values,
    )
    return output_directory / "index.html"


@pytest.fixture
def page(config, tmp_path):
    with chromium() as window, tabs(window) as blank_tab:
        page = blank_tab()
        page.goto(write_simulated_report(config, tmp_path).as_uri())
        page.locator("details").evaluate_all("folds => folds.forEach(fold => { fold.open = true })")
        yield page


def test_winner_and_control_are_stated_and_every_caveat_has_a_legend(page):
    expect(page.locator(".verdict")).to_contain_text("fst (simulated) does best")
    expect(page.locator(".control")).to_contain_text("every system beats it; on Piano, no system beats it.")
    table_count = page.locator(".scroll:has(.caveat)").count()
    assert page.locator(".scroll:has(.caveat) + .downloads + .caveat-legend").count() == table_count > 2


def test_scroll_hint_is_shown_only_for_tables_that_overflow(page):
    for width_px, expected_visible in ((375, True), (1280, False)):
        page.set_viewport_size({"width": width_px, "height": 800})
        expect(page.locator(".scroll-hint").first).to_be_visible(visible=expected_visible)
        overflow_count = sum(page.locator(".scroll").evaluate_all(OVERFLOWS))
        expect(page.locator(".scroll-hint:visible")).to_have_count(overflow_count)


def test_no_table_is_clipped_in_print(page):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_PRINTABLE_WIDTH_PX, "height": 1000})
    assert not any(page.locator(".scroll").evaluate_all(OVERFLOWS))
    assert fits(page)
