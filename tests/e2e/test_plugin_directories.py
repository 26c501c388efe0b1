import pytest

from helpers.project import SubprocessProject

PLUGIN = """
import utils
from piano2pop import plugin

@plugin.backend("{kind}")
def own_{kind}(settings, models):
    return utils.load(settings, models)
"""


@pytest.mark.slow
def test_jobs_import_the_module_beside_each_plugin(tmp_path):
    settings = {"plugins": []}
    for kind, module in {"separation": "cheap_separator", "beats": "cheap_beats"}.items():
        (tmp_path / kind).mkdir()
        (tmp_path / kind / "utils.py").write_text(f"from helpers.{module} import load\n")
        (tmp_path / kind / f"{kind}_plugin.py").write_text(PLUGIN.format(kind=kind))
        settings["plugins"].append(f"{kind}/{kind}_plugin.py")
        settings[kind] = {"model": f"own_{kind}"}
    project = SubprocessProject.create(tmp_path, songs=1, **settings)
    project.run("manifests")
    assert project.table("manifests/songs")["tempo_bpm"].tolist() == [240]
