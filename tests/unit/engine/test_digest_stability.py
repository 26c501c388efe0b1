"""Code digests are the same on every Python version. The literals were computed by release 0.2.0 on Python 3.11."""

import ast
import json
import shutil
import subprocess

import pytest

from helpers.project import REPOSITORY
from piano2pop.engine import code
from piano2pop.engine.global_names import find_global_names
from piano2pop.engine.plugin_code import plugin_code
from piano2pop.engine.versions import code_name
from piano2pop.models.backends import backend
from piano2pop.models.plugins import plugins, use_plugins

PLUGIN_SOURCE = """import numpy as np
from numpy import ndarray

from piano2pop import plugin

step = key = format = 3
index = 4
Scale = float
GAPS_S = [index / 100 for index in (5, 10)]
WEIGHTS: dict = {index: 1 for index in {index for index in range(3)}}


@plugin.edit
def thin(notes: ndarray, rng) -> ndarray:
    scale: Scale = np.float32(GAPS_S[0])
    return notes[[key * scale < WEIGHTS[0] for key in rng.random(len(notes))]], f"{step!r:>4}"
"""
MODULE_DIGEST = "9f13fd8645c892d5f1e029942f865640"
PLUGIN_DIGEST = "4a7470135ec914a9c3e30ec68818651b"


@pytest.fixture(autouse=True)
def reset_plugins_and_caches():
    yield
    use_plugins([])
    code.modules_of.cache_clear()


def test_module_digest_equals_literal():
    assert code._tree_digest(ast.parse(PLUGIN_SOURCE)) == MODULE_DIGEST


def test_plugin_digest_equals_literal(tmp_path):
    (tmp_path / "stable_edit.py").write_text(PLUGIN_SOURCE)
    use_plugins([tmp_path / "stable_edit.py"])
    assert plugin_code(plugins()[0]) == PLUGIN_DIGEST


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a = [x for x in b]", {"a", "b"}),
        ("a = {x: y for x, y in b if c}", {"a", "b", "c"}),
        ("def f(x: A = b) -> C:\n    y: D = [z for z in x]\n    return y, z", {"f", "A", "b", "C", "D", "z"}),
        ("a: B", {"a", "B"}),
    ],
)
def test_find_global_names_excludes_local_variables(source, expected):
    assert find_global_names(ast.parse(source)) == expected


def test_package_digests_are_equal_on_python_3_15():
    interpreter = shutil.which("python3.15")
    if not interpreter or subprocess.run([interpreter, "--version"], capture_output=True).returncode:
        pytest.skip("python3.15 is not installed")
    script = (
        "import ast, json, pathlib, sys\n"
        "from piano2pop.engine.code import _tree_digest\n"
        "from piano2pop.engine.global_names import find_global_names\n"
        "trees = [ast.parse(source) for source in json.load(sys.stdin)]\n"
        "print(json.dumps([[_tree_digest(tree), sorted(find_global_names(tree))] for tree in trees]))"
    )
    sources = [PLUGIN_SOURCE, *(path.read_text() for path in sorted(code.PACKAGE.glob("engine/*.py")))]
    output = subprocess.check_output(
        [interpreter, "-c", script], input=json.dumps(sources), text=True, cwd=REPOSITORY / "workflow_scripts"
    )
    expected = [[code._tree_digest(tree), sorted(find_global_names(tree))] for tree in map(ast.parse, sources)]
    assert json.loads(output) == expected


def test_dotted_module_key_depends_on_user_code_and_not_on_public_api(tmp_path, monkeypatch):
    def compute_key(source):
        (tmp_path / "dotted_package/tracker.py").write_text(source)
        code.modules_of.cache_clear()
        return code_name("piano2pop.stages.beats.track_beats", [backend("beats", "dotted_package.tracker")])

    def compute_key_after_plugin_edit(source):
        original_parse = code.parse

        def parse_edited(module, path, content):
            return original_parse(module, path, content + b"\nedited = 1" * (module == "piano2pop.plugin"))

        with monkeypatch.context() as patch:
            patch.setattr(code, "parse", parse_edited)
            return compute_key(source)

    (tmp_path / "dotted_package").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    source = "from piano2pop import plugin\n\ndef load(settings, models):\n    return plugin.Notes\n"
    assert compute_key(source) == compute_key_after_plugin_edit(source)
    assert compute_key(source) != compute_key(source + "RATE = 8000\n")
