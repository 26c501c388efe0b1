"""The report's first screen: its sentences, and the marks in its table, from measures whose truth is known."""

import numpy as np
import pytest

from helpers.measures import tables_of
from piano2pop.report.answer import answer
from piano2pop.report.columns import columns_of
from piano2pop.report.exports import with_exports
from piano2pop.report.systems import describe, settings_table
from piano2pop.report.tables import Cell, metrics_table, pairs_table


def rows(**systems):
    """Each system's B+D and Piano, beside the real songs' and the control's."""
    every = {"real": (50, 10)} | systems | {"passthrough": systems.get("passthrough", (0, 95))}
    return {name: {"bass": bass, "piano": piano} for name, (bass, piano) in every.items()}


class Screen:
    def __init__(self, config, figures, **options):
        self.found = tables_of(config, figures, **options)
        metrics, self.pairs = self.found["metrics"], self.found["pairs"]
        self.columns = columns_of(self.found["listed"], metrics)
        described = {name: f"about {name}" for name in figures if name not in ("real", "passthrough")}
        self.verdict, self.control, self.basis, lines = answer(metrics, self.pairs, self.columns, described)
        self.lines = {line.label: line.text for line in lines}
        self.table = metrics_table(metrics, self.columns)
        self.best = {
            (name, heading)
            for name, *cells in self.table.rows
            for heading, cell in zip(self.table.head[1:], cells, strict=True)
            if isinstance(cell, Cell) and cell.best
        }


def test_a_clear_winner_is_named_and_marked(config):
    screen = Screen(config, rows(a=(30, 30), b=(45, 14), c=(35, 25)), seeds=3)
    assert screen.verdict == (
        "b (about b) does best. No other system leads on any metric. Its lead holds over them all on "
        "B+D (share of bass and drums) and Piano (share of piano)."
    )
    assert "30 songs and 3 training seeds" in screen.basis
    assert screen.lines["B+D"].endswith("The lead holds over every other system.")
    assert screen.best == {("b", "B+D, %"), ("b", "Piano, %")}


def test_with_one_run_each_it_speaks_of_these_runs_and_says_how_to_get_more(config):
    screen = Screen(config, rows(a=(30, 30), b=(45, 14)))
    assert screen.verdict.startswith("In these runs, b (about b) does best.")
    assert ("not of the methods" in screen.basis, "set replicates to 3" in screen.basis) == (True, True)


def test_equal_systems_have_no_winner(config):
    screen = Screen(config, rows(a=(40, 20), b=(40, 20), c=(40, 20)), seeds=3, noise=10)
    assert screen.verdict == "No system is shown to be best: every lead could be chance."
    assert screen.lines["Piano"].endswith("The lead does not hold over any system.")


def test_figures_that_print_the_same_are_a_tie_however_sure_their_difference(config):
    screen = Screen(config, rows(a=(40, 0.001), b=(40, 0.004), c=(30, 0.002)), noise=0)
    assert screen.verdict == "In these runs, no system leads on any metric."
    assert screen.lines == {
        "B+D": "a and b tie at 40.0%, where the real songs have 50.0%.",
        "Piano": "All systems tie at 0.0%, where the real songs have 10.0%.",
    }
    assert screen.best == {("a", "B+D, %"), ("b", "B+D, %")}
    assert str(pairs_table(screen.pairs, screen.columns).rows[0][2]).split() == ["−0.003", "[−0.003,", "−0.003]", "†‡"]


def test_a_split_result_names_each_leader(config):
    screen = Screen(config, rows(a=(45, 30), b=(30, 14), c=(35, 25)), seeds=2)
    assert screen.verdict.startswith(
        "The result is split: a (about a) leads on B+D (share of bass and drums); b (about b) leads on Piano"
    )
    assert screen.best == {("a", "B+D, %"), ("b", "Piano, %")}


def test_one_lead_that_holds_does_not_make_a_winner_if_another_system_leads_elsewhere(config):
    screen = Screen(config, rows(a=(45, 20.3), b=(30, 20)), noise=3)
    assert screen.lines["Piano"].startswith("b leads")
    assert screen.verdict.startswith("In these runs, only a (about a) has a lead that holds")


def test_too_few_songs_test_no_lead_however_large(config):
    screen = Screen(config, rows(a=(30, 30), b=(45, 14)), songs=4, seeds=3)
    assert screen.verdict == "No lead can be tested: 4 songs are too few to resample (bootstrap.min_songs is 10)."
    assert [line.partition(" with ")[0] for line in screen.lines.values()] == ["b leads", "b leads"]
    assert not any(word in line for line in screen.lines.values() for word in ("holds", "too few", "tested"))


def test_higher_is_not_better_when_two_systems_miss_the_real_figure_on_either_side(config):
    screen = Screen(config, rows(a=(40, 20), b=(60, 20)))
    pair = screen.pairs.set_index(["system_a", "system_b", "metric"]).loc["a", "b", "bass_drums"]
    assert (pair["strict"], pair["better"]) == (True, "")
    assert Screen(config, rows(a=(48, 20), b=(60, 20))).best >= {("a", "B+D, %")}


def test_ten_systems_are_counted_and_not_all_named(config):
    screen = Screen(config, rows(**{f"s{n}": (45 if n < 2 else 30, 20) for n in range(10)}), seeds=2)
    assert screen.verdict.startswith("No system is shown to be ahead of all the others")
    assert "holds over 8 systems, but not over s" in screen.lines["B+D"]


def test_one_system_is_compared_with_the_control(config):
    screen = Screen(config, rows(a=(40, 20)))
    assert (screen.verdict, screen.best) == ("In these runs, there is only one system, so nothing is ranked.", set())
    assert screen.control == "Against the control, the piano with nothing added: on B+D and Piano, a beats it."


def test_a_metric_that_the_control_wins_is_marked_everywhere_and_supports_nothing(config, tmp_path):
    screen = Screen(config, rows(a=(45, 40), b=(30, 20), passthrough=(0, 12)))
    assert screen.lines["Piano"].startswith("This ranks nothing, since the piano with nothing added")
    assert ("Piano" in screen.verdict, screen.best) == (False, {("a", "B+D, %")})
    pairs = screen.pairs.query("metric == 'piano'")
    assert (pairs["significant"].all(), pairs["strict"].any(), set(pairs["better"])) == (True, False, {""})
    for name in ("metrics", "pairs", "bootstrap", "replicates"):
        marked = screen.found[name].query("caveat == 'control wins'")
        assert set(marked["metric"]) == {"piano"}
    with_exports(screen.table, tmp_path, "figures")
    assert (tmp_path / "figures.csv").read_text().count("(control wins)") == 3
    assert (tmp_path / "figures.tex").read_text().count(r"\textsuperscript{a}") == 3 + 1  # The cells and the legend.
    assert r"\textsuperscript{a}control wins: the piano with nothing added" in (tmp_path / "figures.tex").read_text()
    assert (tmp_path / "figures.tex").read_text().count(r"\textbf") == 1


@pytest.mark.parametrize(("better", "best", "heading"), [("higher", "b", "crest ↑"), ("lower", "a", "crest ↓")])
def test_an_own_metric_joins_the_tables_and_the_sentences(config, better, best, heading):
    crest = {"real": np.nan, "a": 0.012, "b": 0.034, "passthrough": 0.02}
    screen = Screen(config, {name: {"own_crest": x} for name, x in crest.items()}, noise=1e-5, own={"crest": better})
    assert screen.lines["crest"] == f"{best} leads with {crest[best]:.4f}. The lead holds over every other system."
    assert screen.best == {(best, heading)}


def test_an_own_metric_with_no_better_way_has_intervals_and_no_leader(config):
    figures = {name: {"own_crest": x} for name, x in {"real": 9, "a": 12, "b": 34, "passthrough": 50}.items()}
    screen = Screen(config, figures, noise=0.01, own={"crest": "neither"})
    assert (screen.lines["crest"], screen.best) == ("The systems range from 12.0 to 34.0.", set())
    assert (screen.pairs["strict"].all(), set(screen.pairs["better"])) == (True, {""})


def test_an_own_metric_is_compared_on_the_songs_that_every_system_has(config):
    level = np.arange(30.0)
    crest = {"real": level, "a": np.where(level < 20, level + 1, np.nan), "b": level, "passthrough": np.nan}
    figures = {name: {"own_crest": x, "own_none": np.nan} for name, x in crest.items()}
    found = tables_of(config, figures, noise=0, own={"crest": "higher", "none": "lower"})
    assert found["metrics"]["estimate"].tolist() == pytest.approx([9.5, 10.5, 9.5])
    assert set(found["metrics"]["n_songs"]) == {20}
    remarks = " ".join(found["remarks"])
    assert ("crest is of 20 of the 30 songs" in remarks, "none is left out" in remarks) == (True, True)


def test_a_setting_that_one_system_changes_is_shown_for_all(config):
    settings, overrides = config.model_dump(mode="json"), {"rda": {"training.steps": 7}}
    table = settings_table(settings, overrides)
    assert table.head == ["System", "training.steps", "Sources", "Edits"]
    steps = str(config.training.steps)
    assert {row[0]: row[1] for row in table.rows} == {"base": steps, "fst": steps, "rda": "7", "pico": steps}
    assert describe(settings, overrides)["rda"] == "trained on transcribed songs with note edits, training.steps = 7"
    settings["systems"]["short"] = settings["systems"]["fst"]
    assert describe(settings, {"short": {"training.steps": 7}})["short"] == "as fst, but training.steps = 7"


def test_verdict_does_not_attribute_an_untested_lead_to_chance(config):
    screen = Screen(config, rows(a=(40, 20), b=(40, 20), c=(40, 20)), seeds=3, noise=10)
    screen.pairs.loc[screen.pairs["metric"] == "piano", "reason"] = "its intervals miss"
    verdict = answer(screen.found["metrics"], screen.pairs, screen.columns, dict.fromkeys("abc", "")).verdict
    assert verdict == "No system is shown to be best: on B+D the lead could be chance, and on Piano it is not tested."


def test_system_that_prints_the_same_as_the_control_is_not_ahead_of_it(config):
    screen = Screen(config, rows(a=(30.001, 20), b=(30.002, 20), passthrough=(30, 95)), songs=4, noise=0)
    assert "on B+D, no system is shown to beat it" in screen.control


def test_metric_line_separates_untested_rivals_from_tested_ones(config):
    screen = Screen(config, rows(a=(30, 30), b=(45, 14), c=(35, 25)), seeds=3)
    screen.pairs.loc[screen.pairs["system_a"] == "a", ["reason", "better"]] = ["it is clipped", ""]
    result = answer(screen.found["metrics"], screen.pairs, screen.columns, dict.fromkeys("abc", ""))
    assert result.lines[0].text.endswith("The lead holds over c. It is not tested against a: it is clipped.")
    assert "does best" not in result.verdict


@pytest.mark.parametrize(
    ("figures", "song_count", "expected"),
    [
        (rows(a=(30, 30), b=(45, 14)), 30, "on B+D and Piano, every system beats it"),
        (rows(a=(30, 30), b=(45, 14)), 4, "on B+D and Piano, every system is ahead of it (not tested)"),
        (
            rows(a=(45, 40), b=(20, 20), passthrough=(30, 12)),
            30,
            "on B+D, a beats it and b loses to it; on Piano, no system beats it",
        ),
        (
            rows(a=(30.2, 20), b=(30.2, 20), passthrough=(30, 95)),
            30,
            "on B+D, no system is shown to beat it; on Piano, every system beats it",
        ),
    ],
)
def test_control_sentence_gives_the_outcome_of_every_metric(config, figures, song_count, expected):
    screen = Screen(config, figures, songs=song_count)
    assert screen.control == f"Against the control, the piano with nothing added: {expected}."
