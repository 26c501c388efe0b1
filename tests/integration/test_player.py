"""The player that the listening page and the study share, in headless Chromium."""

import pytest

from helpers.browser import LENGTH_S, chromium, expect, fits, served, started_at_s, tabs, tone_mp3
from piano2pop.report.page import write_page

MARKUP = "<b>second</b>"  # A system's label must stay text, in an error message too.


@pytest.fixture(scope="module")
def window():
    with chromium() as window:
        yield window


@pytest.fixture
def page(window):
    with tabs(window) as blank_tab:
        yield blank_tab()


@pytest.fixture
def folder(tmp_path):
    """A listening page with two windows, each of which has three clips."""
    (tmp_path / "audio").mkdir()
    song = {"length_s": LENGTH_S, "shown": {"title": "A song"}}
    windows = []
    for number in range(2):
        players = []
        for place, label in enumerate(["first", MARKUP, "third"]):
            players.append({"label": label, "file": f"audio/{number}-{place}.mp3", "roll": "M0 40h100"})
            (tmp_path / players[-1]["file"]).write_bytes(tone_mp3())
        windows.append(({"condition": "real_piano", "song": song, "start_s": 0, "links": dict}, players))
    write_page("listen.html", tmp_path / "listen.html", windows=windows, recordings=False)
    return tmp_path


@pytest.fixture(params=["from disk", "from a server without Range"])
def address(request, folder):
    if request.param == "from disk":
        yield (folder / "listen.html").as_uri()
    else:
        with served(folder) as server:
            yield f"{server}/listen.html"


def opened(page, address):
    page.goto(address)
    return page.locator(".player").first


def press(player, name):
    player.get_by_role("button", name=name).click()


def test_a_seek_and_a_switch_keep_their_place(page, address):
    player = opened(page, address)
    player.locator(".seek").fill("20")
    press(player, "Play")
    assert started_at_s(page) == pytest.approx(20, abs=0.1)

    player.locator(".seek").fill("50")
    page.wait_for_function("!audio.seeking && audio.currentTime > 50", polling=50)
    press(player, "Pause")
    paused_s = page.evaluate("audio.currentTime")
    assert page.evaluate("audio.played.start(audio.played.length - 1)") == pytest.approx(50, abs=0.1)

    press(player, "third")
    assert started_at_s(page) == pytest.approx(paused_s, abs=0.1)

    other = page.locator(".player").last
    press(other, "third")
    assert started_at_s(page) == 0
    expect(page.locator(".play")).to_have_text(["Play", "Pause"])
    assert float(player.locator(".seek").input_value()) >= 50


def test_a_missing_or_damaged_clip_says_so_and_can_be_tried_again(page, folder, address):
    (folder / "audio/0-1.mp3").write_text("This is not audio.")
    (folder / "audio/0-2.mp3").unlink()
    player = opened(page, address)
    player.locator(".seek").fill("20")
    for label, file in [("third", "audio/0-2.mp3"), (MARKUP, "audio/0-1.mp3")]:
        press(player, label)
        expect(player.get_by_role("alert")).to_contain_text(f"“{label}” could not be played: {file}")
        expect(player.locator(".play")).to_have_text("Play")
    assert fits(page)

    (folder / "audio/0-1.mp3").write_bytes(tone_mp3())
    press(player, "Play")
    assert started_at_s(page) == pytest.approx(20, abs=0.1)
    expect(player.locator(".problem")).to_be_empty()


def test_a_slow_clip_shows_that_it_is_loading_and_gives_way_to_a_later_choice(page, folder):
    page.route("**/0-1.mp3", lambda request: None)  # The request is never answered.
    with served(folder) as server:
        player = opened(page, f"{server}/listen.html")
        press(player, MARKUP)
        expect(player.locator(".play")).to_have_text("Loading…")
        player.locator(".seek").fill("30")
        press(player, "third")
        assert started_at_s(page) == pytest.approx(30, abs=0.1)
        expect(player.locator(".play")).to_have_text("Pause")
        expect(player.locator(".problem")).to_be_empty()


def test_the_arrow_keys_move_a_playing_clip(page, folder):
    player = opened(page, (folder / "listen.html").as_uri())
    player.locator(".seek").fill("20")
    press(player, "Play")
    started_at_s(page)
    # The position is read as the key goes down the page and as it comes back up, so no time passes in between.
    page.evaluate("""() => {
        addEventListener("keydown", () => (window.before = audio.currentTime), { capture: true });
        addEventListener("keydown", () => (window.moved = audio.currentTime - before));
    }""")
    for control, key, moved_s in [(".seek", "ArrowLeft", -2), (".play", "ArrowLeft", -2), (".seek", "ArrowRight", 2)]:
        player.locator(control).press(key)
        assert page.evaluate("moved") == pytest.approx(moved_s, abs=0.1)
    assert not page.evaluate("audio.paused")


def test_arrow_keys_seek_after_a_click_on_the_roll(page, folder):
    player = opened(page, (folder / "listen.html").as_uri())
    player.locator("svg").click()
    clicked_s = float(player.locator(".seek").input_value())
    page.keyboard.press("ArrowRight")
    assert float(player.locator(".seek").input_value()) == pytest.approx(clicked_s + 2)


def test_a_switch_near_the_end_starts_again_but_play_goes_on(page, folder):
    player = opened(page, (folder / "listen.html").as_uri())
    press(player, "Play")
    press(player, "Pause")
    player.locator(".seek").fill(str(LENGTH_S - 1))
    press(player, "third")
    assert started_at_s(page) == 0

    other = page.locator(".player").last
    other.locator(".seek").fill(str(LENGTH_S - 1))
    press(other, "Play")
    assert started_at_s(page) == pytest.approx(LENGTH_S - 1, abs=0.1)
