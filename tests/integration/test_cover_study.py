"""The study of covers: from a folder of songs, through a listener's browser, to opinion scores."""

import re

import numpy as np
import pyloudnorm
import pytest
import soundfile

from helpers.browser import chromium, expect, fits, started_at_s, tabs
from helpers.project import Project
from piano2pop.demo.compose import compose
from piano2pop.store.files import read_json

GENRES = ["<pop>", "<pop>", "jazz"]
RATE, LENGTH_S = 22050, 4


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("covers")
    project = Project.create(folder, 0, cover_study={"songs": 2, "length_s": LENGTH_S})
    for number, genre in enumerate(GENRES):
        (folder / "songs" / genre).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"songs/{genre}/tune {number}.wav", compose(2, number, 4).render(RATE).T, RATE)
    project.run("cover_study")
    return project


@pytest.fixture
def clips(project):
    (key,) = project.results.glob("study_keys/*.json")
    return read_json(key)["clips"]


def envelope(path, start_s=0.0):
    """The level of each 50 ms of a file, for LENGTH_S seconds."""
    audio, rate = soundfile.read(path)
    audio = audio[round(start_s * rate) :][: LENGTH_S * rate].mean(axis=1)
    return [block.std() for block in np.array_split(audio, 20 * LENGTH_S)]


@pytest.mark.slow
def test_it_is_blind_and_level_matched_and_needs_no_arranger(project, clips):
    assert not (project.results / "runs").exists()
    rated = sorted((about["genre"], about["system"]) for about in clips.values())
    assert rated == [(genre, row) for genre in ("<pop>", "jazz") for row in ("picogen", "skyline")]
    files = sorted(project.results.glob("cover_study/audio/*"))
    shown = " ".join(path.name for path in files) + (project.results / "cover_study/index.html").read_text()
    assert not re.search("picogen|skyline|tune|jazz", shown, flags=re.IGNORECASE)
    assert (len(files), len({path.stat().st_size for path in files})) == (6, 1)
    for path in files:
        audio, rate = soundfile.read(path)
        assert pyloudnorm.Meter(rate).integrated_loudness(audio) == pytest.approx(-16, abs=0.3)


@pytest.mark.slow
def test_listeners_compare_with_the_song_and_their_answers_become_opinion_scores(project, clips, tmp_path):
    project = project.copy(tmp_path / "moved")
    study = project.results / "cover_study"
    with chromium() as window, tabs(window) as blank_tab:
        page = blank_tab()
        page.goto((study / "index.html").absolute().as_uri())
        expect(page.get_by_role("button", name="The piano")).to_have_count(0)
        for part in page.locator(".player").all():
            about = clips[part.locator("[data-clip]").first.get_attribute("data-clip")]
            (song,) = project.folder.glob(f"songs/*/tune {re.search(r'tune.(.)', about['song_id'])[1]}.wav")
            reference = study / part.get_by_role("button", name="The song").get_attribute("data-file")
            assert about["start_s"] == pytest.approx((soundfile.info(song).duration - LENGTH_S) / 2)
            assert np.corrcoef(envelope(reference), envelope(song, about["start_s"]))[0, 1] > 0.9
        page.get_by_role("button", name="The song").first.click()
        assert (started_at_s(page), fits(page)) == (0, True)
        for clip, about in clips.items():
            rating = {"picogen": 4, "skyline": 1}[about["system"]] + (about["genre"] == "jazz")
            page.locator(f'[data-file="audio/{clip}.mp3"]').click()
            page.locator(f'[data-clip="{clip}"][data-scale="OVL"][value="{rating}"]').check()
        page.get_by_role("button", name="Save answers").click()
        with page.expect_download() as saved:
            page.get_by_role("button", name="Save anyway").click()
        saved.value.save_as(project.folder / "answers" / saved.value.suggested_filename)

    project.configure(cover_study={"answers": "answers"}, cover_sampling={"seed": 1})  # The key outlasts the covers.
    project.run("cover_opinion_scores")
    scores = project.table("reports/cover_opinion_scores")
    assert dict(zip(scores["system"], scores["mos"], strict=True)) == {"picogen": 4.5, "skyline": 1.5}
    assert project.table("reports/cover_ratings").groupby("genre")["rating"].sum().to_dict() == {"<pop>": 5, "jazz": 7}
    assert "How much do you like it?" in (project.results / "reports/cover_opinions.html").read_text()
