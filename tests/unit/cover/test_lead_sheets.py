import mido
import mir_eval
import numpy as np
import pretty_midi
import pytest
from hypothesis import given

from helpers import strategies
from helpers.sheets import assert_same_sheet, random_performance
from piano2pop.corpus.scan import find_performances
from piano2pop.cover import chords
from piano2pop.cover.bars import Bars
from piano2pop.cover.lead_sheet import LeadSheet
from piano2pop.cover.performances import read_performance
from piano2pop.cover.sheet_file import lead_sheet_text, read_lead_sheet
from piano2pop.cover.stretching import stretched
from piano2pop.demo.compose import compose
from piano2pop.errors import BadSong, InputError
from piano2pop.notes.export import Part, midi_bytes
from piano2pop.notes.midi import read_score
from piano2pop.notes.table import Notes
from piano2pop.stages.ingest.compose import true_lead_sheet

CLEAN = "start_s,beats,tempo_bpm,chords,melody\n0.5,4,120,1:C 3:Am7,1:E5:1.5 2.5:F#5:0.5\n2.5,3,90,1:G,1:Bb4:3\n"


def read(tmp_path, text):
    (tmp_path / "sheet.csv").write_text(text, encoding="utf-8", newline="")
    return read_lead_sheet(tmp_path / "sheet.csv")


def test_every_chord_has_mir_evals_tones_and_reads_back():
    for chord in range(1, chords.COUNT):
        root, intervals, _ = mir_eval.chord.encode(chords.name(chord, for_mir_eval=True))
        assert np.roll(intervals, root).tolist() == chords.TONES[chord].tolist()
        assert chords.parse(chords.name(chord)) == chords.parse(chords.name(chord, for_mir_eval=True)) == chord
    spellings = {"A#_/o7_E": "Bbm7b5", "Db:maj/3": "C#", "G/B": "G", "B♭m": "Bbm", "Cb": "B", "N_N_N": "N"}
    assert {typed: chords.name(chords.parse(typed)) for typed in spellings} == spellings


def test_a_lead_sheet_worked_out_on_paper(tmp_path):
    sheet = read(tmp_path, CLEAN)
    assert sheet.bars.bounds_s.tolist() == [0.5, 2.5, 4.5]
    assert [chords.name(chord) for chord in sheet.chords[::4]] == ["C", "C", "Am7", "Am7", "G", "G", "G"]
    timed = sheet.bars.timed(sheet.melody)
    np.testing.assert_allclose(
        [timed.start, timed.end, timed.pitch], [[0.5, 1.25, 2.5], [1.25, 1.5, 4.5], [76, 78, 70]]
    )


@given(strategies.seeds)
def test_a_written_lead_sheet_reads_back(tmp_path_factory, seed):
    sheet = random_performance(seed).sheet
    assert_same_sheet(read(tmp_path_factory.getbasetemp(), lead_sheet_text(sheet)), sheet, within_s=0.002)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy song;;\r\nStart_s; Beats ;tempo_bpm;Chords;MELODY\r\n"
        "0,5;4;120;1:C 3:Am7;1:E5:1,5  2,5:F#5:0,5\r\n;;\r\n2,5;3;90;G;1:B♭4:3\r\n",
        CLEAN.replace("2.5,3", ",3"),
        CLEAN.replace("4,120,1:C 3:Am7", ",,C Am7"),
        CLEAN.replace("1:E5:1.5 2.5:F#5:0.5", '"1:E5:1.5, 2.5:F#5:0.5",,').replace("1:C 3:Am7", '"C, Am7"'),
    ],
    ids=["spreadsheet", "tempo gives the start", "defaults", "quoted commas"],
)
def test_a_sheet_as_people_save_it_is_the_clean_one(tmp_path, text):
    assert_same_sheet(read(tmp_path, text), read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("chords", "Chord", "no column 'chord'; did you mean chords?"),
        ("1.5 2.5", "1.5, 2.5", "line 2: the row has more cells than the header, and '2.5:F#5:0.5' is in no column"),
        ("melody\n0.5,4,120,1:C ", "melody,\n0.5,4,120,1:C, ", "line 2: the row has more cells than the header"),
        ("1:C", '"1:C', "line 2: a quotation mark is never closed"),
        ("Am7", "Hm", "line 2: 'Hm' is not a chord"),
        ("1:Bb4:3", "4:Bb4:3", "line 3: a beat must be a number from 1 to 3.75"),
        ("1:Bb4:3", "Bb4", "'Bb4' is not a note"),
        ("2.5:F#5", "2.3:F#5", "must fall on a sixteenth"),
        ("2.5:F#5", "1:F#5", "two melody notes start on beat 1"),
        ("2.5,3", "0.4,3", "must start well after"),
        ("2.5,3", "250,3", "starts too long after"),
        ("1:G", "G C", "2 chords do not share 3 beats"),
        ("2.5,3", "2.5,9", "beats must be a number from 1 to 8"),
        ("0.5,4,120", "0.5,4,60", "line 3: the bar before it has 120.00 beats a minute"),
        ("start_s,", "Piano2Pop lead sheet format 2\nstart_s,", "from a newer Piano2Pop"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, CLEAN.replace(old, new))


def test_sheet_sages_midi_is_a_lead_sheet(tmp_path):
    """Written as Sheet Sage does, by pretty_midi: two bars of three, and slowing."""
    beats_s = [1, 1.5, 2, 2.5, 3.1, 3.7, 4.3]
    click = [(37 if beat % 3 == 0 else 31, beats_s[beat], beats_s[beat + 1]) for beat in range(6)]
    harmony = [(pitch, 1, 2.5) for pitch in (57, 60, 64, 67)] + [(pitch, 2.5, 4.3) for pitch in (48, 53, 55)]
    file = pretty_midi.PrettyMIDI()
    for program, notes in ((0, click), (24, harmony), (0, [(69, 1, 2), (67, 2.8, 3.7)])):
        file.instruments.append(pretty_midi.Instrument(program, is_drum=notes is click))
        file.instruments[-1].notes = [pretty_midi.Note(100, *note) for note in notes]
    file.write(str(tmp_path / "output.midi"))
    rows = [line.split(",") for line in lead_sheet_text(read_lead_sheet(tmp_path / "output.midi")).splitlines()[2:]]
    assert [row[4:] for row in rows] == [["1:N", ""], ["1:Am7", "1:A4:2"], ["1:Csus4", "1.5:G4:1.5"]]
    assert [float(row[1]) for row in rows] == pytest.approx([0, 1, 2.5], abs=0.01)
    (tmp_path / "piano.mid").write_bytes(midi_bytes([Part(Notes.of([0], [1], [60], 64))]))
    with pytest.raises(InputError, match="not Sheet Sage's MIDI"):
        read_lead_sheet(tmp_path / "piano.mid")


def test_bars_go_on_through_a_gap_and_to_both_ends():
    beats_s = np.array([3, 3.5, 4, 4.5, 5, 11, 11.5, 12, 12.5, 13])
    bars = Bars.covering(beats_s, np.isin(beats_s, [3, 5, 11, 13]), 16)
    np.testing.assert_allclose(bars.beats_s, np.arange(0, 16.1, 0.5))
    assert bars.bounds_s.tolist() == [0, 1, 3, 5, 7, 9, 11, 13, 15, 16]


@given(strategies.seeds)
def test_any_beats_give_bars_that_cover_the_song_and_that_a_lead_sheet_can_hold(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    beats_s = np.cumsum(rng.lognormal(rng.uniform(-3, 2), 1, rng.integers(40)))
    duration_s = beats_s.max(initial=0) + rng.uniform(0.01, 9)
    bars = Bars.covering(beats_s, rng.random(len(beats_s)) < 0.25, duration_s)
    assert bars.bounds_s[0] <= 0.1 and bars.bounds_s[-1] >= duration_s - 1e-9
    assert (np.diff(bars.beats_s) > 0).all() and set(bars.beats) <= set(range(1, 9))
    assert bars.beats.sum() == len(bars.beats_s) - 1
    text = lead_sheet_text(LeadSheet(bars, np.zeros(bars.steps, int), Notes.join([])))
    np.testing.assert_allclose(read(tmp_path_factory.getbasetemp(), text).bars.bounds_s, bars.bounds_s, atol=0.01)


def test_a_midi_file_keeps_its_bars_and_its_seconds(tmp_path):
    bars = Bars.even(np.array([-0.2, 1.8, 3.0, 6.0]), np.array([4, 3, 4]))
    notes = Notes.of([0.1, 1.8, 5.5], [1, 3.3, 7], [60, 62, 64], 64)
    (tmp_path / "a.mid").write_bytes(midi_bytes([Part(notes)], bars.grid))
    theirs = pretty_midi.PrettyMIDI(str(tmp_path / "a.mid"))
    times = [(note.start, note.end) for note in theirs.instruments[0].notes]
    np.testing.assert_allclose(times, np.transpose([notes.start, notes.end]), atol=0.002)
    np.testing.assert_allclose(theirs.get_downbeats()[:4], [0, 1.8, 3, 6], atol=0.002)


def test_a_cover_in_its_own_tempo_is_stretched_onto_the_bars(tmp_path):
    (tmp_path / "a.mid").write_bytes(midi_bytes([Part(Notes.of([0, 1, 2, 3], [1, 2, 3, 3.5], [60] * 4, 64))]))
    cover = stretched(read_score(tmp_path / "a.mid"), Bars.even(np.array([1.0, 5, 6.5]), np.array([4, 3])))
    assert (cover.start.tolist(), cover.end.tolist()) == ([1, 3, 5, 6], [3, 5, 6, 6.5])
    late = Bars.covering(10 + np.arange(8.0), np.arange(8) % 4 == 1, 60)
    assert stretched(read_score(tmp_path / "a.mid"), late, late.tracked_s).start.tolist() == [11, 13, 15, 17]
    with pytest.raises(BadSong, match="the cover has 6 beats, and the song 40"):
        stretched(read_score(tmp_path / "a.mid"), Bars.even(np.arange(11.0), np.full(10, 4)))


def test_a_plain_performance_gives_its_melody_and_chords(tmp_path):
    song = compose(3, 1, 12)
    truth = true_lead_sheet(song)
    early = Notes.of(np.maximum(song.piano.start - 0.25, 0), song.piano.end - 0.25, song.piano.pitch, 64)
    (tmp_path / "a.mid").write_bytes(midi_bytes([Part(early)], (truth.bars.beats_s - 0.25, truth.bars.grid[1])))
    sheet = read_performance([tmp_path / "a.mid"]).sheet
    assert np.mean(sheet.chords == truth.chords) > 0.85
    assert np.mean(sheet.tune == truth.tune) > 0.9

    start = np.random.default_rng(0).uniform(0, 60, 300)
    (tmp_path / "free.mid").write_bytes(midi_bytes([Part(Notes.of(start, start + 0.3, 40 + np.arange(300) % 40, 64))]))
    with pytest.raises(BadSong, match="no beat"):
        read_performance([tmp_path / "free.mid"])


def test_pop909_and_pop1k7_are_read_by_their_own_labels(tmp_path):
    start = np.arange(24) / 2
    file = mido.MidiFile(ticks_per_beat=480)
    for name, pitch in (("MELODY", 64), ("BRIDGE", 79)):
        events = [
            mido.Message(kind, note=pitch, time=240 * (i > 0)) for i, kind in enumerate(["note_on", "note_off"] * 24)
        ]
        file.add_track(name).extend(events)
    (tmp_path / "001/versions").mkdir(parents=True)
    for name in ("001/001.mid", "001/versions/001-v1.mid"):
        file.save(tmp_path / name)
    np.savetxt(tmp_path / "001/beat_midi.txt", np.transpose([start, start * 0, np.arange(24) % 3 == 1]))
    (tmp_path / "001/chord_midi.txt").write_text("0.0\t0.5\tN\n0.5\t12.0\tA:min/b3\n")
    file.tracks[0].name = "piano"
    file.add_track().extend(mido.MetaMessage("marker", text=text, time=960) for text in ("global_bpm_88", "A_M7_A"))
    file.save(tmp_path / "1k7.mid")

    found = find_performances(tmp_path)
    assert found == [["1k7.mid"], ["001/001.mid", "001/beat_midi.txt", "001/chord_midi.txt"]]
    pop1k7, pop909 = (read_performance([tmp_path / name for name in files]) for files in found)
    assert (pop909.sheet.bars.beats[:3].tolist(), set(pop909.sheet.melody.pitch)) == ([1, 3, 3], {64})
    assert set(pop909.piano.pitch) == {64, 55}
    assert [chords.name(chord) for chord in (*pop909.sheet.chords[3:5], *pop1k7.sheet.chords[15:17])] == [
        "N", "Am", "N", "Amaj7"
    ]  # fmt: skip
