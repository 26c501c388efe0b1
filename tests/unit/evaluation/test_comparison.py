import numpy as np
import pandas as pd
import pytest

from piano2pop.errors import InputError
from piano2pop.evaluation.comparison import Comparison
from piano2pop.evaluation.frozen import freeze, thaw
from piano2pop.report.exports import write_csv, write_latex
from piano2pop.report.tables import Table


def measures(songs, windows=5):
    """Every window of a song has the same B+D. System b has 5 more than a in every song; c is a copy of a."""
    rng = np.random.default_rng(0)
    level = np.repeat(rng.normal(50, 10, songs), windows)
    song = np.repeat(np.arange(songs), windows)
    vectors = {name: list(rng.normal(size=(len(song), 3))) for name in ("production", "shape", "mix")}
    rows = pd.DataFrame({"song_id": song, "seed": song, "window": np.tile(np.arange(windows), songs)} | vectors)
    stems = dict.fromkeys(["drums", "other", "guitar", "piano"], 0.0)
    rows = rows.assign(condition="x", own=0.5, shifted=0.2, silent=False, bass=level, **stems)
    far = {name: [row + 1 for row in vectors[name]] for name in ("production", "mix")}
    changes = {"real": {}, "aligned": {}, "a": far, "b": {"bass": level + 5}, "c": far}
    changes |= {"mismatched": {"mix": [row + 2 for row in vectors["mix"]]}} if songs > 1 else {}
    changes["b"]["mix"] = [row - 1 for row in vectors["mix"]]
    rows = pd.concat(rows.assign(system=name, **change) for name, change in changes.items())
    return rows.sample(frac=1, random_state=0), level[::windows]


def compare(config, songs, windows=5, runs=None):
    rows, level = measures(songs, windows)
    result = Comparison(config.bootstrap, runs or {name: name for name in "abc"}, standardise=False)
    result.add(rows, rows)
    return {name: pd.DataFrame(rows) for name, rows in result.tables.items()} | {"remarks": result.remarks}, level


def test_songs_are_resampled_whole_and_draws_are_shared(config):
    tables, level = compare(config, 100)
    metrics = tables["metrics"].set_index(["system", "metric"])
    assert metrics.loc[("a", "bass_drums"), "estimate"] == pytest.approx(level.mean())
    assert metrics.loc[("a", "bass_drums"), "se"] == pytest.approx(level.std() / 10, rel=0.07)
    assert ("real", "apa") not in metrics.index
    pairs = tables["pairs"].query("metric == 'bass_drums'")
    figures = ["difference", "ci_low", "ci_high", "strict_low", "strict_high"]
    np.testing.assert_allclose(pairs[figures].T, [[-5, 0, 5]] * 5, atol=1e-9)
    assert pairs["significant"].tolist() == pairs["strict"].tolist() == [True, False, True]
    assert tables["stem_shares"].query("stem == 'bass'")["difference"].tolist() == pytest.approx([0, 0, 5, 0])


def test_no_conclusion_rests_on_fad_or_on_a_clipped_apa(config):
    tables, _ = compare(config, 40)
    pairs = tables["pairs"].query("system_a == 'a' and system_b == 'b'").set_index("metric")
    assert pairs.loc[["apa", "fad", "kad"], "significant"].all()
    assert pairs.loc[["apa", "fad", "kad"], "strict"].tolist() == [False, False, True]
    for songs, held in ((24, 0), (25, 1)):
        assert compare(config, songs)[0]["pairs"].query("metric == 'apa'")["strict_low"].count() == held
    assert tables["metrics"].query("metric == 'fad'")["ci_low"].isna().all()
    assert pairs.loc[["apa", "fad", "kad"], "better"].tolist() == ["", "", "b"]
    assert pairs.loc[["apa", "fad", "kad"], "caveat"].tolist() == ["clipped", "", ""]
    assert tables["metrics"].query("caveat != ''")[["system", "metric"]].to_numpy().tolist() == [["b", "apa"]]
    assert any("APA is clipped" in note and "b from 1.50" in note for note in tables["remarks"])
    sizes = tables["apa_sizes"].query("system == 'a'")
    assert (sizes["components"].tolist(), sizes["variance_kept"].iloc[-1]) == ([2, 3], pytest.approx(1))
    assert sizes["estimate"].tolist() == pytest.approx([0.5, 0.5])


def test_an_apa_that_a_system_and_the_control_both_top_out_ranks_nothing(config):
    rows = measures(40)[0]
    rows = pd.concat([rows, rows.query("system == 'b'").assign(system="passthrough")])
    comparison = Comparison(config.bootstrap, {name: name for name in ("a", "b", "c", "passthrough")}, False)
    comparison.add(rows, rows)
    metrics, pairs = (pd.DataFrame(comparison.tables[name]).query("metric == 'apa'") for name in ("metrics", "pairs"))
    assert metrics["caveat"].tolist() == ["control wins", "clipped, control wins"] * 2
    assert pairs["strict_low"].isna().all()


def test_a_systems_figure_is_the_mean_of_its_replicates(config):
    tables, level = compare(config, 20, runs={"a": "a", "b": "a", "c": "c"})
    metrics = tables["metrics"].query("metric == 'bass_drums'")
    assert metrics["system"].tolist() == ["real", "a", "c"]
    assert (metrics["estimate"] - level.mean()).tolist() == pytest.approx([0, 2.5, 0])
    each = tables["replicates"].query("metric == 'bass_drums' and system == 'a'")
    assert (each["estimate"] - level.mean()).tolist() == pytest.approx([0, 5])


def test_too_few_songs_withhold_both_marks_with_a_reason(config):
    pairs = compare(config, 3)[0]["pairs"]
    assert pairs[["ci_low", "strict_low"]].isna().all(axis=None)
    assert not pairs[["significant", "strict"]].any(axis=None)
    assert pairs["reason"].str.contains("3 songs are too few").all()


@pytest.mark.parametrize(
    ("songs", "windows", "remark"),
    [(1, 5, "FAD and KAD are left out"), (2, 1, "too few for a full covariance"), (1, 5, "needs two songs")],
)
def test_too_few_windows_are_said(config, songs, windows, remark):
    assert any(remark in text for text in compare(config, songs, windows)[0]["remarks"])


def test_a_frozen_reference_is_named_by_content_and_refuses_another_embedding(tmp_path):
    rows, heard_as = measures(4)[0], {"embedding": ["clap", None], "codec": ""}
    path = freeze(rows, heard_as, tmp_path)
    assert freeze(rows[::-1], heard_as, tmp_path) == path != freeze(measures(5)[0], heard_as, tmp_path)
    assert thaw(path, heard_as)["system"].value_counts().to_dict() == {"aligned": 20, "mismatched": 20}
    with pytest.raises(InputError, match="made with another embedding"):
        thaw(path, heard_as | {"embedding": ["descriptors", None]})
    rows.to_parquet(tmp_path / "other.parquet")
    with pytest.raises(InputError, match="is not one of the files"):
        thaw(tmp_path / "other.parquet", heard_as)


def test_names_stay_text_in_csv_and_latex(tmp_path):
    write_csv(pd.DataFrame({"name": ["=1+1", "@a", "夜"], "value": [-1.5, 2, 3]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text(encoding="utf-8") == "\ufeffname,value\n'=1+1,-1.5\n'@a,2.0\n夜,3.0\n"
    write_latex(Table(["Row", "B+D, %"], [["no_bass & \\x", "−1 ± 2 †"]]), tmp_path / "a.tex")
    assert r"no\_bass \& \textbackslash{}x & $-$1 $\pm$ 2 $\dagger$ \\" in (tmp_path / "a.tex").read_text()
