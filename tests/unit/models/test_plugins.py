"""Plug-in files: how they are read, which code counts for each plug-in, and the examples."""

import math
import multiprocessing
import runpy
import textwrap

import mir_eval
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.project import REPOSITORY
from piano2pop.config.checks import check_config
from piano2pop.config.load import load_config
from piano2pop.config.plugin_checks import own_metrics
from piano2pop.config.schema import Baseline
from piano2pop.demo.compose import compose
from piano2pop.draws.edits import EDITS
from piano2pop.engine import code
from piano2pop.engine.job import Job
from piano2pop.engine.plugin_code import plugin_code
from piano2pop.errors import InputError
from piano2pop.evaluation import self_checks
from piano2pop.evaluation.own_metrics import own_measure
from piano2pop.models.backends import backend
from piano2pop.models.plugins import plugins, plugins_of, use_plugins
from piano2pop.notes.table import Notes
from piano2pop.stages.plugins import check_plugin
from piano2pop.store.recipe import Recipe

EXAMPLES = sorted((REPOSITORY / "examples").glob("*.py"))
CHORDS = Notes.of([0, 0, 0.01, 1, 1], [1, 1, 1, 2, 2], [48, 67, 60, 50, 65], 80)


@pytest.fixture(autouse=True)
def no_plugins_after():
    yield
    use_plugins([])


@pytest.fixture
def write(tmp_path_factory):
    """Writes a plug-in file in a new folder, and puts it in use. The text begins on line 3."""

    def write(text, name="ideas.py", **beside):
        path = tmp_path_factory.mktemp("my project") / name
        path.write_text("import numpy as np\nfrom piano2pop import plugin\n" + textwrap.dedent(text).lstrip("\n"))
        for module, source in beside.items():
            path.with_name(f"{module}.py").write_text(source)
        use_plugins([path])
        code.modules_of.cache_clear()
        code._path.cache_clear()
        return path

    return write


def check(label, *sections):
    job = Job("", {}, "", "", label, "", Recipe.of("", *sections), {}, {}, {}, [], True, 0, load_config())
    check_plugin.write(job)


def test_the_example_edit_leaves_each_chord_whole_or_as_its_top_note():
    use_plugins(EXAMPLES)
    seen = [EDITS["top_line"](CHORDS, None, np.random.default_rng(seed)).pitch.tolist() for seed in range(40)]
    assert set(map(tuple, seen)) == {(48, 67, 60, 50, 65), (67, 50, 65), (48, 67, 60, 65), (67, 65)}
    check("edit.top_line")


@given(st.floats(0.01, 1), st.integers(1, 2))
def test_the_example_metric_gives_a_sine_three_decibels_at_any_level(level, channels):
    use_plugins(EXAMPLES)
    sine = np.tile(level * np.sin(np.arange(800) * np.pi / 4), (channels, 1))
    metric = plugins_of("metric")["crest_db"]
    assert own_measure(metric, sine, 8000, None) == pytest.approx(10 * math.log10(2))
    assert math.isnan(own_measure(metric, 0 * sine, 8000, None))


def test_the_example_back_end_finds_a_composed_songs_beats(config):
    use_plugins(EXAMPLES)
    song, row = compose(seed=1, number=0, bars=8), backend("beats", "SteadyBeats")
    tracker = row.load(config.beats, None)
    beats_s, downbeats_s = tracker(song.render(tracker.rate).mean(axis=0))
    assert mir_eval.beat.f_measure(np.array(song.truth()["beats_s"]), beats_s) > 0.8
    assert set(np.diff(beats_s.searchsorted(downbeats_s))) == {4}
    assert all(finding.passed for finding in self_checks.beats(lambda: tracker))
    assert row.description.startswith("One tempo")


def test_the_docs_show_the_examples_as_they_are():
    docs = (REPOSITORY / "docs/plugins.md").read_text()
    for path in EXAMPLES:
        assert "@plugin" + path.read_text().partition("@plugin")[2] in docs, path.name


def test_a_plug_in_is_still_an_ordinary_function():
    assert runpy.run_path(str(REPOSITORY / "examples/crest.py"))["crest_db"](np.ones((1, 4)), 8000) == 0


def test_a_file_is_read_without_being_run_however_it_imports_the_decorators(write):
    path = write("""
        import a_library_that_only_the_jobs_have, piano2pop.plugin, piano2pop.plugin as p
        from piano2pop.plugin import metric as figure
        @figure("lower")
        def one(audio, rate): ...
        @piano2pop.plugin.metric(better="higher")
        def two(audio, rate, notes): ...
        @p.backend("separation", has_vocals=True)
        def three(settings, models): ...
    """)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert own_metrics(load_config({"plugins": str(path)})) == {"one": "lower", "two": "higher"}
    assert backend("separation", "three").has_vocals


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def thin(notes, rng:\n  pass", r"ideas.py, line 3: '\(' was never closed"),
        ("def thin(notes, rng): ...", "defines no plug-in"),
        ("@plugin.edits\ndef thin(notes, rng): ...", "line 3: write @plugin.edit,"),
        ("@plugin.metric\ndef peak(audio, rate): ...", "line 3: write @plugin.edit,"),
        ("@plugin.metric(better='high')\ndef peak(audio, rate): ...", "better is 'high'; write higher or lower"),
        ("@plugin.metric(better=UP)\ndef peak(audio, rate): ...", "must be plain values"),
        ("@plugin.backend('beats', gpus=1)\ndef mine(settings, models): ...", "unexpected keyword argument 'gpus'"),
        ("@plugin.backend('beat')\ndef mine(settings, models): ...", "no known kind. .* beats,"),
        ("@plugin.backend('beats')\ndef mini(settings, models): ...", "beats.mini has a name that is taken"),
        ("@plugin.edit\ndef deletion(notes, rng): ...", "line 4: .* has a name that is taken"),
        ("@plugin.edit\ndef Thin(notes, rng): ...", "named in small letters"),
        ("if True:\n  @plugin.edit\n  def thin(notes, rng): ...", "line 4: .* at the top level"),
        ("@plugin.edit\ndef thin(notes, rng): ...\n" * 2, "line 6: there is already a plug-in edit.thin, at .*line 4"),
        ("@plugin.edit\ndef thinn(notes, rng): ...", "systems.rda.edits.thin: the edits are .*, thinn"),
    ],
)
def test_a_mistake_that_can_be_read_is_named_when_the_settings_are_checked(write, text, message):
    with pytest.raises(InputError, match=message):
        check_config(load_config({"plugins": [write(text)], "systems": {"rda": {"edits": {"thin": 1}}}}))


@pytest.mark.parametrize(
    ("name", "message"),
    [("random.py", "another module named random"), ("a.b.py", "no other dot"), ("ideas.txt", "must end in .py")],
)
def test_a_file_that_python_could_not_import_is_refused(write, name, message):
    write("@plugin.edit\ndef thin(notes, rng): ...", name)
    with pytest.raises(InputError, match=message):
        plugins()


EDIT = "@plugin.edit\ndef mine(notes, rng):\n  "
TRACKER = """
@plugin.backend("beats")
class Mine:
  rate = 8000
  def __init__(self, settings, models): ...
  def __call__(self, audio): """
METRIC = "@plugin.metric('higher')\ndef mine(audio, rate):\n  "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import no_such_library\n" + EDIT + "return notes", "line 3: .* No module named 'no_such_library'"),
        (EDIT + "return notes[notes.pich > 60]", "line 5: the plug-in edit.mine failed. AttributeError: .*'pich'"),
        (EDIT + "return notes[np.arange(2)]", "line 5: .* IndexError"),
        ("@plugin.edit\ndef mine(notes):\n  return notes", "line 4: .* takes 1 positional argument but 2"),
        (EDIT + "notes.pitch[:] += 1", "must return Notes, and returned NoneType"),
        (EDIT + "notes.pitch[:] += 100; return notes", "outside 0 to 127"),
        (EDIT + "notes.start[:] += 9; return notes", "ends before it starts"),
        (EDIT + "return notes[np.random.default_rng().random(len(notes)) < 0.5]", "two results for one seed"),
        (METRIC + "return audio.max(axis=1)", "must return one number, and returned ndarray"),
        (METRIC + "return audio[1].std()", "line 5: .* IndexError"),
        (METRIC + "return 1.0 if audio.any() else -np.inf", "returned -inf"),
        ("@plugin.backend('beats')\ndef mine(settings, models):\n  return print", "which lacks rate"),
        (TRACKER + "return np.arange(8.0), np.array([0.1, 4.1])", "downbeats that are among those beats"),
    ],
)
def test_a_mistake_that_shows_in_use_is_named_by_the_check(write, config, text, message):
    write(text)
    with pytest.raises(InputError, match=message):
        check(plugins()[0].label, config.beats)


@pytest.mark.parametrize(
    ("kind", "module"),
    [
        ("separation", "helpers.cheap_separator"),
        ("transcription", "helpers.cheap_transcriber"),
        ("beats", "helpers.cheap_beats"),
        ("baselines", "piano2pop.outside.command"),
    ],
)
def test_a_poor_back_end_without_mistakes_passes_the_check(write, config, kind, module):
    write(f"import {module} as poor\n@plugin.backend({kind!r})\ndef mine(*given): return poor.load(*given)")
    check(f"{kind}.mine", config.separation, config.transcription, config.beats, Baseline(model="mine"))
    assert type(backend(kind, "mine").load(Baseline(model="mine"), None)).__module__ == module


def test_an_edit_may_work_in_place_and_its_notes_come_back_in_order(write):
    write(EDIT + "notes.start[:] = notes.start[::-1].copy(); notes.end[:] = 3; return notes")
    edited = EDITS["mine"](CHORDS, None, np.random.default_rng(0))
    assert (edited.start.tolist(), edited.pitch.tolist()) == ([0, 0, 0.01, 1, 1], [50, 65, 60, 48, 67])
    assert CHORDS.end.tolist() == [1, 1, 1, 2, 2]


def test_a_metric_of_the_piano_has_no_value_for_a_real_song(write):
    write("@plugin.metric('higher')\ndef mine(audio, rate, notes):\n  return len(notes)")
    values = [own_measure(plugins()[0], np.ones(8), 8000, notes) for notes in (CHORDS, None)]
    np.testing.assert_equal(values, [5, np.nan])


def pitches_after(name):
    return EDITS[name](CHORDS, None, np.random.default_rng(0)).pitch.tolist()


@pytest.mark.slow
def test_a_new_process_has_the_edits_and_the_modules_beside_them(write):
    write("from my_steps import UP\n" + EDIT + "notes.pitch[:] += UP; return notes", my_steps="UP = 2")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(pitches_after, ["mine"]) == (CHORDS.pitch + 2).tolist()


SHARED = """
from my_tools import SEMITONES, DECIBELS
import math
SHARE = 0.5
FLOOR = 1e-9
TABLE = {}
TABLE["a"] = 1

def keep(notes, rng):
    peak = rng.random(len(notes))
    return peak < SHARE

@plugin.edit
def thin(notes, rng):
    return notes[keep(notes, rng) | (notes.pitch > SEMITONES)]  # A comment.

@plugin.metric("lower")
def peak(audio, rate):
    return math.log(abs(audio).max() + FLOOR)

if __name__ == "__main__":
    print(peak(np.ones(3), 1))
"""


@pytest.mark.parametrize(
    ("old", "new", "redone"),
    [
        ("A comment", "Another", set()),
        ("np.ones(3)", "np.ones(4)", set()),
        ("SHARE = 0.5", "SHARE = 0.6", {"thin"}),
        ("peak < SHARE", "peak > SHARE", {"thin"}),
        ("LOWEST = 60", "LOWEST = 61", {"thin"}),
        ("FLOOR = 1e-9", "FLOOR = 1e-8", {"peak"}),
        ("abs(audio).max()", "audio.max()", {"peak"}),
        ("SEMITONES, DECIBELS", "SEMITONES", set()),
        ("import math", "import math, scipy\n@plugin.edit\ndef other(notes, rng): return scipy", set()),
        ('TABLE["a"] = 1', 'TABLE["a"] = 2', {"thin", "peak"}),
    ],
)
def test_a_change_to_a_file_counts_only_for_the_plug_ins_that_can_run_it(write, old, new, redone):
    def digests(old, new):
        tools = "from my_limits import LOWEST\nSEMITONES, DECIBELS = LOWEST, 3"
        write(SHARED.replace(old, new), my_tools=tools, my_limits="LOWEST = 60".replace(old, new))
        return {plugin.name: plugin_code(plugin) for plugin in plugins()}

    before, after = digests("", ""), digests(old, new)
    assert {name for name in before if before[name] != after[name]} == redone
