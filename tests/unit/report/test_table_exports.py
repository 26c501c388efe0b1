"""Fallback rates, and the CSV and LaTeX files of the report's tables."""

import csv
import re
import shutil
import subprocess

import pandas as pd
import pytest

from piano2pop.report.corpus_tables import compute_fallback_rates
from piano2pop.report.exports import with_exports
from piano2pop.report.tables import Cell, Table


def test_fallback_rate_uses_each_systems_sources_ratios_and_setup():
    reasons = {"baseline": ["", ""], "full": ["", "too_sparse"], "no_bass": ["", ""], "cover": ["missing", "missing"]}
    shared = pd.DataFrame(reasons).melt(var_name="source", value_name="reason").assign(setup="shared")
    segments = pd.concat([shared, shared.assign(setup="lenient", reason="")], ignore_index=True)
    fst = {"baseline": 0.2, "full": 0.6, "no_bass": 0.2, "cover": 0}
    sources = {"base": {"baseline": 1}, "fst": fst, "pico": {"cover": 1}, "fst_lenient": fst}
    rates = compute_fallback_rates(segments, dict.fromkeys(sources, "shared") | {"fst_lenient": "lenient"}, sources)
    assert rates["sources"].tolist() == ["baseline", "full, no_bass", "cover", "full, no_bass"]
    assert rates["falls_back"].tolist() == pytest.approx([0, 0.5 * 0.6 / 0.8, 1, 0])
    assert rates["missing"].tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(("data_csv", "expected_name"), [("data.csv", "bias.csv"), ("bias.csv", "bias_table.csv")])
def test_csv_has_the_tables_shape_and_keeps_the_unrounded_data(tmp_path, data_csv, expected_name):
    (tmp_path / data_csv).write_text("unrounded")
    rows = [["=a", Cell("−0.25"), "1,200"], ["b", Cell("+0.50"), "+0.1 [−0.2, +0.4]"]]
    downloads = with_exports(Table(["System", "APA", "Steps"], rows), tmp_path, "bias", data_csv).downloads
    assert (downloads[0].address, downloads[2].address) == (expected_name, data_csv)
    assert list(csv.reader((tmp_path / expected_name).read_text("utf-8-sig").splitlines())) == [
        ["System", "APA", "Steps"],
        ["'=a", "-0.25", "1200"],
        ["b", "0.50", "0.1 [−0.2, +0.4]"],
    ]
    assert (tmp_path / data_csv).read_text() == "unrounded"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_main_table_fits_the_line_width_in_latex(tmp_path):
    cells = [Cell("10.123 ± 0.012", "clipped, control wins")] * 6
    with_exports(Table(["System", *["Shape, dB ↓"] * 6], [["passthrough", *cells]]), tmp_path, "metrics")
    document = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{metrics}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-draftmode", document]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert re.findall("Overfull.*", output) == []
