"""The listening study's page, in headless Chromium at a phone's size."""

import json

import pytest

from helpers.browser import LENGTH_S, chromium, expect, fits, started_at_s, tabs, tone_mp3
from piano2pop.evaluation.opinions import read_ratings
from piano2pop.report.page import write_page
from piano2pop.store.files import FORMAT, FORMAT_FIELD, digest, write_json

pytestmark = pytest.mark.slow

PARTS = {"piano0": ["a", "b", "c"], "piano1": ["d", "e", "f"]}
CLIPS = [clip for clips in PARTS.values() for clip in clips]
SCALES = {name: f"How much is there of the quality that is called {name}?" for name in ("P", "Q", "R", "S")}
QUESTIONS = [(clip, scale) for clip in CLIPS for scale in SCALES]

BLOCK_STORAGE = """Object.defineProperty(window, "localStorage", {
    get() { throw new DOMException("Access is denied for this document.", "SecurityError"); },
})"""
MISS_EVENTS = "addEventListener('storage', event => event.stopImmediatePropagation())"
FILL_STORAGE = """() => {
    for (let size = 2 ** 23, number = 0; size >= 1; ) {
        try { localStorage.setItem(`filler${number++}`, "x".repeat(size)); } catch { size /= 2; }
    }
}"""
# True if a tap on the element's top or bottom edge would reach it, so that it is in view and nothing covers it.
UNCOVERED = """element => {
    const box = element.getBoundingClientRect();
    const middle = box.left + box.width / 2;
    return [box.top + 2, box.bottom - 2].every(y => element.contains(document.elementFromPoint(middle, y)));
}"""


@pytest.fixture(scope="module")
def window():
    with chromium() as window:
        yield window


@pytest.fixture
def study(request):
    """Each test has a study of its own, and so its own entries in the storage that the tests share."""
    return digest(request.node.name)[:12]


@pytest.fixture
def folder(tmp_path, study):
    (tmp_path / "audio").mkdir()
    for name in [*PARTS, *CLIPS]:
        (tmp_path / f"audio/{name}.mp3").write_bytes(tone_mp3())
    trials = [{"reference": piano, "roll": "", "clips": clips, "length_s": LENGTH_S} for piano, clips in PARTS.items()]
    head = {FORMAT_FIELD: FORMAT, "study": study}
    write_page("study.html", tmp_path / "index.html", head=head, trials=trials, scales=SCALES, reference="piano")
    return tmp_path


@pytest.fixture
def new_tab(window, folder):
    with tabs(window) as blank_tab:

        def new_tab(first_script=None):
            page = blank_tab()
            if first_script:
                page.add_init_script(first_script)
            page.goto((folder / "index.html").as_uri())
            return page

        yield new_tab


def rate(page, questions, value):
    """Reports playback and clicks from inside the page, which costs far less than real playback and pointer moves."""
    script = """([questions, value]) => questions.forEach(([clip, scale]) => {
        const button = document.querySelector(`[data-file="audio/${clip}.mp3"]`);
        button.dispatchEvent(new Event("clipplayed", { bubbles: true }));
        document.querySelector(`[name="${clip}-${scale}"][value="${value}"]`).click();
    })"""
    page.evaluate(script, [questions, value])


def play_version(page, clip_id):
    """Returns the locator of the version's button and questions."""
    clip = page.locator(".clip", has=page.locator(f'[data-file="audio/{clip_id}.mp3"]'))
    clip.get_by_role("button").click()
    return clip


def reload_and_continue(page):
    page.reload()
    press(page, "Continue")


def expect_chooser(page):
    expect(page.get_by_role("heading", name="Continue, or new listener?")).to_be_in_viewport()
    expect(page.get_by_role("radio")).to_have_count(0)


def press(page, name):
    page.get_by_role("button", name=name).click()


def expect_answered(page, count):
    expect(page.locator("#progress")).to_have_text(f"{count} of {len(QUESTIONS)}")


def download(scope, button):
    """`scope` is a page, or a locator within one."""
    with getattr(scope, "page", scope).expect_download() as saved:
        press(scope, button)
    return json.loads(saved.value.path().read_text())


def save_unfinished(page):
    press(page, "Save answers")
    return download(page, "Save anyway")


def flat(answers):
    return {(clip, scale): value for clip, scales in answers["ratings"].items() for scale, value in scales.items()}


def begin_listener(page):
    press(page, "Change listener")
    press(page, "New listener")


def shown_order(page):
    return page.locator(".clip button").evaluate_all("buttons => buttons.map(button => button.dataset.file)")


def asks_before_leaving(page):
    return page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def test_two_tabs_keep_each_others_ratings(new_tab):
    first, second = new_tab(), new_tab()
    rate(first, QUESTIONS[:20], 4)
    rate(second, QUESTIONS[20:21], 2)
    expect_answered(first, 21)
    expect_answered(second, 21)
    reload_and_continue(first)
    expect_answered(first, 21)
    assert shown_order(first) == shown_order(second)
    assert flat(save_unfinished(second)) == dict.fromkeys(QUESTIONS[:20], 4) | {QUESTIONS[20]: 2}


def test_a_tab_that_was_not_told_of_another_tabs_ratings_still_keeps_them(new_tab, study):
    """A browser freezes tabs in the background, and they then miss its events."""
    first, second = new_tab(MISS_EVENTS), new_tab(MISS_EVENTS)
    rate(first, QUESTIONS[:20], 4)
    rate(second, QUESTIONS[20:21], 2)
    arrived = "start => Object.keys(localStorage).filter(key => key.startsWith(start)).length === 21"
    first.wait_for_function(arrived, arg=f"piano2pop-{study}/rating/", polling=50)
    assert len(flat(save_unfinished(first))) == 21


def test_ratings_left_by_the_first_release_of_the_page_are_kept(new_tab, study):
    order = {f"audio/{name}.mp3": rank for rank, name in enumerate(["piano1", "piano0", *"fdecab"])}
    left = {"listener": "k3x9", "order": order, "ratings": {"a": {"P": 5, "Q": 1}, "f": {"S": 3}}}
    # This tab stands for one with the older page, so it reacts to nothing and only writes that page's one entry.
    older, write = new_tab(MISS_EVENTS), "([key, text]) => localStorage.setItem(key, text)"
    older.evaluate(write, [f"piano2pop-{study}", json.dumps(left)])
    page = new_tab()
    press(page, "Continue")
    expect_answered(page, 3)
    assert shown_order(page) == [f"audio/{clip}.mp3" for clip in "fdecab"]

    rate(page, [("a", "P")], 2)
    # The older page writes its whole entry again, here with one rating more and one fewer.
    left["ratings"] = {"a": {"P": 5, "Q": 1}, "b": {"R": 4}}
    older.evaluate(write, [f"piano2pop-{study}", json.dumps(left)])
    expect_answered(page, 4)
    reload_and_continue(page)
    answers = save_unfinished(page)
    assert answers["listener"] == "k3x9"
    assert answers["ratings"] == {"a": {"P": 2, "Q": 1}, "b": {"R": 4}, "f": {"S": 3}}


def test_second_listener_sees_no_ratings_and_saves_under_a_new_id(new_tab):
    page = new_tab()
    rate(page, QUESTIONS[:3], 5)
    page.reload()
    expect_chooser(page)
    expect(page.locator("#chooser li")).to_contain_text("3 of 24, not saved yet")
    press(page, "New listener")
    expect(page.locator("input:checked, [type=radio]:enabled")).to_have_count(0)
    rate(page, QUESTIONS[:1], 1)
    second = save_unfinished(page)
    first = download(page.locator("#chooser li", has_text="3 of 24"), "Save file")
    assert (flat(first), flat(second)) == (dict.fromkeys(QUESTIONS[:3], 5), {QUESTIONS[0]: 1})
    assert first["listener"] != second["listener"]
    expect(page.get_by_text("3 of 24, saved")).to_be_visible()


def test_unfinished_listener_returns_to_their_ratings_and_order(new_tab):
    page = new_tab()
    rate(page, QUESTIONS[:3], 5)
    expected_id, expected_order = page.locator("#listener-id").inner_text(), shown_order(page)
    begin_listener(page)
    rate(page, QUESTIONS[:1], 1)
    page.reload()
    press(page.locator("#chooser li", has_text=expected_id), "Continue")
    assert shown_order(page) == expected_order
    rate(page, QUESTIONS[3:4], 5)
    answers = save_unfinished(page)
    assert (answers["listener"], flat(answers)) == (expected_id, dict.fromkeys(QUESTIONS[:4], 5))


def test_earlier_listener_of_release_0_2_0_can_continue_and_edit(new_tab, study):
    """That release stored neither playback nor the order of earlier listeners."""
    page = new_tab()
    page.evaluate("key => localStorage.setItem(key, '4')", f"piano2pop-{study}/rating/k3x9/a/P")
    reload_and_continue(page)
    page.locator('[name="a-Q"][value="2"]').click()
    answers = save_unfinished(page)
    assert (answers["listener"], answers["ratings"]) == ("k3x9", {"a": {"P": 4, "Q": 2}})


def test_listener_change_stops_playback_and_shows_the_chooser_in_other_tabs(new_tab):
    page, other = new_tab(), new_tab()
    rate(page, QUESTIONS[:3], 5)
    page.get_by_role("button", name="Version 1").last.click()
    started_at_s(page)
    begin_listener(page)
    assert page.evaluate("[scrollY, audio.paused]") == [0, True]
    expect_chooser(other)


def test_saving_names_the_file_and_hides_the_ratings(new_tab):
    page = new_tab()
    rate(page, QUESTIONS, 3)
    answers = download(page, "Save answers")
    expect(page.get_by_text(f"Saved as answers-{answers['listener']}.json")).to_be_in_viewport()
    expect_chooser(page)
    assert fits(page)


def test_version_cannot_be_rated_before_it_has_played(new_tab):
    page, enabled = new_tab(), "[type=radio]:enabled"
    press(page.locator(".player").first, "The piano")
    started_at_s(page)
    assert page.locator(enabled).count() == 0
    clip = play_version(page, "b")
    expect(clip.locator(enabled)).to_have_count(5 * len(SCALES))
    reload_and_continue(page)
    assert page.locator(enabled).count() == clip.locator(enabled).count() == 5 * len(SCALES)


@pytest.mark.parametrize("target", ["input", "label"])
def test_arrow_keys_seek_and_keep_a_clicked_rating(new_tab, target):
    page = new_tab()
    clip = play_version(page, "b")
    player = page.locator(".player", has=clip)
    press(player, "Pause")
    player.locator(".seek").fill("20")
    clip.locator(target).nth(2).click(position={"x": 4, "y": 4})
    for key in ("ArrowRight", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("input:checked")).to_have_value("3")
    expect(player.locator(".seek")).to_have_value("24")


def test_saving_warns_of_unanswered_questions_and_leads_to_each(new_tab, folder, study):
    page, downloads = new_tab(), []
    page.on("download", lambda saved: downloads.append(saved))
    shown = [file.removeprefix("audio/").removesuffix(".mp3") for file in shown_order(page)]
    skipped = [(shown[1], "Q"), (shown[5], "S")]
    rate(page, [question for question in QUESTIONS if question not in skipped], 3)
    press(page, "Save answers")
    expect(page.get_by_role("dialog")).to_contain_text("2 questions are unanswered, in parts 1 and 2.")
    for button, (clip, scale) in zip(["Go to the first", "Next unanswered"], skipped, strict=True):
        page.get_by_role("button", name=button).press("Enter")
        expect(page.locator(":focus")).to_have_attribute("name", f"{clip}-{scale}")
        assert page.locator(":focus").evaluate(UNCOVERED)
        page.keyboard.press("ArrowRight")  # For a keyboard user, the arrow rates and does not seek.
    expect_answered(page, 24)

    answers = download(page, "Save answers")
    assert [saved.suggested_filename for saved in downloads] == [f"answers-{answers['listener']}.json"]
    assert list(answers) == [FORMAT_FIELD, "study", "listener", "saved", "ratings"]
    write_json({"clips": {clip: {"system": clip} for clip in CLIPS}, "scales": SCALES}, folder / f"{study}.json")
    read = read_ratings([downloads[0].path()], folder).set_index(["system", "scale"])["rating"].to_dict()
    assert read == dict.fromkeys(QUESTIONS, 3) | dict.fromkeys(skipped, 2)


def test_with_storage_blocked_the_page_says_so_and_still_works(new_tab):
    page = new_tab(BLOCK_STORAGE)
    expect(page.get_by_text("storage is blocked")).to_be_in_viewport()
    page.get_by_role("button", name="Version 1").first.click()
    assert started_at_s(page) == 0
    assert not asks_before_leaving(page)
    rate(page, QUESTIONS[:2], 4)
    begin_listener(page)
    assert asks_before_leaving(page)
    press(page, "Change listener")
    assert flat(download(page, "Save file")) == dict.fromkeys(QUESTIONS[:2], 4)
    assert not asks_before_leaving(page)


def test_ratings_outlast_a_storage_that_fills_up_and_is_then_cleared(new_tab):
    page = new_tab()
    warning = page.get_by_text("not keeping your ratings")
    rate(page, QUESTIONS[:1], 4)
    expect(warning).to_be_hidden()
    assert not asks_before_leaving(page)
    page.evaluate(FILL_STORAGE)
    rate(page, QUESTIONS[1:2], 4)
    expect(warning).to_be_in_viewport()
    assert asks_before_leaving(page)

    page.evaluate("localStorage.clear()")
    rate(page, QUESTIONS[2:4], 4)
    expect(warning).to_be_hidden()
    reload_and_continue(page)
    expect_answered(page, 4)


def test_a_damaged_entry_in_the_storage_loses_no_rating(new_tab, study):
    page = new_tab()
    rate(page, QUESTIONS[:2], 4)
    page.evaluate("key => localStorage.setItem(key, '{\"listener')", f"piano2pop-{study}")
    page.reload()
    assert flat(download(page, "Save file")) == dict.fromkeys(QUESTIONS[:2], 4)


def test_a_version_that_fails_to_load_cannot_be_rated_until_it_plays(new_tab, folder):
    (folder / "audio/b.mp3").unlink()
    page = new_tab()
    rate(page, [("b", "P")], 2)
    clip = play_version(page, "b")
    expect(page.get_by_text("could not be played")).to_be_in_viewport()
    expect(page.locator(".play")).to_have_text(["Play", "Play"])
    assert clip.locator("input:enabled").count() == 0
    press(page, "Next unanswered")
    expect(clip.get_by_role("button")).to_be_focused()
    expect_answered(page, 1)

    (folder / "audio/b.mp3").write_bytes(tone_mp3())
    page.keyboard.press("Enter")
    expect(clip.locator("input:disabled")).to_have_count(0)


def test_nothing_covers_the_keyboards_focus(new_tab):
    page = new_tab()
    rate(page, [(clip, "P") for clip in CLIPS], 1)
    stops = len(PARTS) * 3 + len(CLIPS) + len(QUESTIONS) + 1  # The last is "Change listener".
    for key in ["Tab"] * stops + ["Shift+Tab"] * (stops - 1):
        page.keyboard.press(key)
        assert page.evaluate(f"({UNCOVERED})(document.activeElement)"), page.evaluate(
            "document.activeElement.outerHTML"
        )
    expect(page.locator(".seek").first).to_be_focused()


def test_on_a_phone_the_piano_and_pause_are_in_view_with_every_question(new_tab):
    page = new_tab()
    page.get_by_role("button", name="Version 3").first.click()
    expect(page.locator(".play").first).to_have_text("Pause")
    expect(page.locator(".chosen")).to_have_text(["Now: Version 3", "Now: The piano"])
    reachable = page.locator(".scale").evaluate_all(f"""questions => questions.map(question => {{
        question.scrollIntoView({{ block: "center" }});
        const part = question.closest(".player");
        return [question, part.querySelector(".play"), part.querySelector("[data-file]")].every({UNCOVERED});
    }})""")
    assert reachable == [True] * len(QUESTIONS)
    assert fits(page)
