"""The report's page in headless Chromium, opened from its file."""

import pandas as pd
import pytest

from helpers.browser import chromium, expect, fits, tabs

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def window():
    with chromium() as window:
        yield window


@pytest.fixture
def page(window, finished):
    with tabs(window) as blank_tab:
        page = blank_tab()
        page.set_viewport_size(PHONE)
        page.goto((finished.results / "reports/index.html").absolute().as_uri())
        yield page


def unfold(page):
    page.locator("details").evaluate_all("folds => folds.forEach(fold => { fold.open = true })")


def test_the_first_screen_has_the_answer_and_details_are_folded(page):
    expect(page.locator(".verdict")).to_contain_text("2 songs are too few")
    expect(page.get_by_text("This rests on 2 songs and one training run")).to_be_in_viewport(ratio=1)
    page.set_viewport_size(DESKTOP)
    expect(page.locator(".leads")).to_be_in_viewport(ratio=1)
    expect(page.locator(".leads")).to_contain_text("KAD (kernel audio distance; lower is better)")
    expect(page.get_by_role("cell", name="base − fst")).to_be_hidden()


def test_the_best_figures_and_the_caveats_are_in_their_cells(page, finished):
    metrics, table = finished.table("reports/metrics"), page.locator("table").first
    marked = metrics.query("caveat != ''")["caveat"]
    assert sorted(table.locator(".caveat").all_inner_texts()) == sorted(marked) != []
    shape = metrics.query("metric == 'shape' and system not in ('real', 'passthrough')")
    if set(shape["caveat"]) == {""}:
        assert any(f"{shape['estimate'].min():.2f} ±" in text for text in table.locator(".best").all_inner_texts())
    assert table.locator("td:has(.best):has(.caveat)").count() == 0


def test_the_evaluated_songs_are_named(page, finished):
    held_out = finished.table("manifests/songs").query("split == 'validation'")["name"]
    page.get_by_text("Evaluated songs (2)").click()
    named = page.locator("details:has-text('Evaluated songs') td:first-child").all_inner_texts()
    assert named == sorted(held_out)


def test_every_measured_table_has_its_exports_under_it_and_latex_is_saved_as_a_file(page, finished, tmp_path):
    unfold(page)
    without = page.locator(".scroll:not(:has(+ .downloads))")
    assert without.count() == page.locator("details:has-text('The paper\\'s tables') .scroll").count() == 2
    links = page.locator(".scroll:has-text('Falls back') + .downloads").last
    for label, name in (("LaTeX", "fallback.tex"), ("CSV", "fallback_table.csv"), ("Unrounded data", "fallback.csv")):
        with page.expect_download() as saved:
            links.get_by_role("link", name=label).click()
        saved.value.save_as(tmp_path / saved.value.suggested_filename)
        assert (tmp_path / name).read_bytes() == (finished.results / "reports/tables" / name).read_bytes()
    others = finished.table("manifests/segments").query("source != 'baseline'")
    rates = pd.read_csv(tmp_path / "fallback.csv").set_index("system")["falls_back"].to_dict()
    assert rates == pytest.approx({"base": 0, "fst": 1 - others["eligible"].mean(), "rda": 0})


def test_every_csv_has_the_header_and_row_count_of_its_table(page, finished):
    for container in page.locator(".scroll:has(+ .downloads)").all():
        address = container.evaluate("box => box.nextElementSibling.querySelector('a').getAttribute('href')")
        frame = pd.read_csv(finished.results / "reports" / address)
        assert list(frame.columns) == container.locator("th").all_text_contents()
        assert len(frame) == container.locator("tbody tr").count()


def test_on_a_phone_row_names_stay_beside_their_figures(page):
    unfold(page)
    assert fits(page)
    scrolled = page.locator(".scroll").evaluate_all("""boxes => boxes.map(box => {
        box.scrollLeft = box.scrollWidth;
        const [frame, name, last] = [box, box.querySelector("td"), box.querySelector("td:last-child")]
            .map(part => part.getBoundingClientRect());
        return {moved: box.scrollLeft > 0, stays: name.left >= frame.left - 1, clear: last.left >= name.right - 1};
    })""")
    assert scrolled[0]["moved"]
    assert [box for box in scrolled if not (box["stays"] and box["clear"])] == []
