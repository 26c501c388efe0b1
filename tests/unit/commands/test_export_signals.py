import argparse
import signal

import pytest

from helpers.made_up_results import write_results
from piano2pop.commands import export as export_command
from piano2pop.dataset import export
from piano2pop.notes.table import Notes


def test_sigterm_removes_the_partial_export(tmp_path, config, monkeypatch, request):
    results = write_results(tmp_path / "results", config, {"baseline": Notes.of([0], [1], [60], 64)}, 8)
    monkeypatch.setattr(export_command, "enter_folder", lambda _: (config.model_copy(update={"results": results}), []))
    monkeypatch.setattr(export_command, "verify_results_are_current", lambda *_: None)
    monkeypatch.setattr(export_command.progress.log, "handlers", [])
    monkeypatch.setattr(export, "data_card", lambda _: signal.raise_signal(signal.SIGTERM))
    for number in (signal.SIGTERM, signal.SIGHUP):
        previous = signal.signal(number, signal.SIG_DFL)
        request.addfinalizer(lambda number=number, previous=previous: signal.signal(number, previous))
    with pytest.raises(SystemExit, match="143"):
        export_command.main(argparse.Namespace(folder=tmp_path / "export", latents=False, audio=None))
    assert list(tmp_path.iterdir()) == [results]
