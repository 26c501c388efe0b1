"""The listening page and the study, in headless Chromium, from files and with no server."""

import re

import pytest

from helpers.browser import chromium, expect, fits, started_at_s, tabs
from piano2pop.store.files import read_json


@pytest.fixture
def page():
    with chromium() as window, tabs(window) as blank_tab:
        yield blank_tab()


def test_a_system_plays_and_another_goes_on_from_the_same_place(finished, page):
    page.goto((finished.results / "reports/index.html").absolute().as_uri())
    assert fits(page)
    page.get_by_role("link", name="Listen").click()
    first, second = page.locator(".player").all()
    first.get_by_role("button", name="Play").click()
    assert started_at_s(page) == 0
    page.evaluate("audio.pause()")  # On a busy machine, the short clip could end before a click reached Pause.
    first.locator(".seek").fill("0.8")
    first.get_by_role("button", name="rda").click()
    assert started_at_s(page) == pytest.approx(0.8, abs=0.1)
    assert page.evaluate("audio.src").endswith("-rda.mp3")
    assert first.locator(".notes").get_attribute("d").startswith("M")
    second.get_by_role("button", name="fst").click()
    expect(first.locator(".play")).to_have_text("Play")
    assert fits(page)


@pytest.mark.slow
def test_listeners_rate_blind_and_their_saved_answers_become_opinion_scores(project, page):
    project.run("study")
    (key,) = project.results.glob("study_keys/*.json")
    systems = {clip: about["system"] for clip, about in read_json(key)["clips"].items()}
    shown = (
        "".join(path.name for path in project.results.glob("study/**/*"))
        + (project.results / "study/index.html").read_text()
    )
    assert not re.search(r"\b(fst|rda|base|song-)", re.sub(r"<style>.*</style>", "", shown, flags=re.DOTALL))

    page.goto((project.results / "study/index.html").absolute().as_uri())
    orders = set()
    for listener in range(4):
        radios = page.locator('[data-scale="OVL"][value="1"]')
        orders.add(order := tuple(radios.evaluate_all("radios => radios.map(radio => radio.dataset.clip)")))
        for clip in order:
            page.locator(f'[data-file="audio/{clip}.mp3"]').click()
            rating = {"base": 1, "rda": 2, "fst": 4 + listener % 2}[systems[clip]]
            page.locator(f'[data-clip="{clip}"][data-scale="OVL"][value="{rating}"]').check()
        page.reload()
        page.locator("#chooser li", has_text="not saved yet").get_by_role("button", name="Continue").click()
        assert tuple(radios.evaluate_all("radios => radios.map(radio => radio.dataset.clip)")) == order
        assert (page.locator("#progress").inner_text(), fits(page)) == ("6 of 30", True)
        page.get_by_role("button", name="Save answers").click()
        with page.expect_download() as saved:
            page.get_by_role("button", name="Save anyway").click()
        saved.value.save_as(project.folder / "answers" / saved.value.suggested_filename)
        page.get_by_role("button", name="New listener").click()
        expect(page.locator("#progress")).to_have_text("0 of 30")
    assert len(orders) > 1

    project.configure(study={"answers": "answers"}, training={"seed": 1})
    assert project.planned("opinion_scores") == {"score_opinions", "opinion_scores"}
    project.run("opinion_scores")
    scores = project.table("reports/opinion_scores").set_index("system")
    assert (scores["mos"].to_dict(), set(scores["n_listeners"])) == ({"base": 1, "fst": 4.5, "rda": 2}, {4})
