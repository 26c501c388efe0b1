import ast
import importlib

import pytest

from helpers.project import REPOSITORY
from piano2pop.engine import code
from piano2pop.engine.versions import History, code_name
from piano2pop.models.backends import EXTRACTOR, backend
from piano2pop.store.recipe import Recipe

LAYERS = [
    {"errors", "config", "store", "audio", "notes", "hardware", "models", "plugin"},
    {"corpus", "analysis", "demo", "training"},
    {"draws"},
    {"arranger", "evaluation", "cover"},
    {"report", "outside"},
    {"dataset"},
    {"engine"},
    {"stages"},
    {"cli", "commands", "__init__"},
]
KNOW_SNAKEMAKE = ("engine/workflow.py", "commands/rules.py", "commands/run.py", "commands/settings.py")


def outline(source):
    return code._outline(ast.parse(source))


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_comments_docstrings_and_layout_do_not_count():
    assert outline("def f(x):\n    return x + 1") == outline('"""Doc."""\ndef f( x ):\n  "Doc."\n  return (x+1)  # one')


def test_log_lines_and_the_text_of_errors_do_not_count():
    assert outline('if x:\n  log.info("a %d", x)\n  raise A("a")') == outline('if x:\n  raise A(f"b {x}")')


@pytest.mark.parametrize(
    "edited",
    ["y = f(x, 1.0)", "y = f(x, '1')", "y = f(1, x)", "y = f(x, True)", "y = g(x, 1)", "y = f(x, 1); table.info(y)"],
)
def test_any_real_edit_counts(edited):
    assert outline("y = f(x, 1)") != outline(edited)


def test_the_kind_of_an_error_counts():
    assert outline('raise BadSong("silent")') != outline('raise InputError("silent")')


@pytest.mark.parametrize(
    ("kind", "name", "trait"), [("latents", "mel", "colours_audio"), ("embedding", "descriptors", "mixed_units")]
)
def test_a_back_ends_traits_count(kind, name, trait):
    stage, row = "piano2pop.stages.report.bootstrap", backend(kind, name)
    assert code_name(stage, [row]) != code_name(stage, [row._replace(**{trait: False})])


def test_a_stage_takes_in_the_code_that_picks_its_notes_and_none_of_the_stages_before_it():
    modules = code.modules_of("piano2pop.stages.train.train_system")
    assert {"piano2pop.draws.sources", "piano2pop.training.trainer"} < modules.keys()
    assert [name for name in modules if ".stages." in name] == ["piano2pop.stages.train.train_system"]


def test_the_code_that_stages_share_counts_for_each_of_them():
    assert "piano2pop.stages.separating" in code.modules_of("piano2pop.stages.stems.separate")


def test_what_one_stage_takes_from_another_holds_no_code():
    """The digest does not follow these imports, so a class with methods would be missed."""
    for path in code.PACKAGE.glob("stages/**/*.py"):
        for module, _, name in (imported.rpartition(".") for imported in imports(path.read_text())):
            if code.STAGE_MODULE.fullmatch(module):
                taken = getattr(importlib.import_module(module), name)
                assert isinstance(taken, str) or all(
                    own.startswith("__")
                    for own, value in vars(taken).items()
                    if callable(value) or isinstance(value, property)
                ), name


def test_each_recipe_of_a_stage_is_accepted_on_its_own_terms(tmp_path):
    history = History(tmp_path)
    for name in ("a", "b"):
        history.save(f"baseline/{name}", Recipe(f"old code of {name}"), [])
    for name in ("a", "b"):
        history.filed_under(f"baseline/{name}", f"new code of {name}", accepted=True, forced=False)
    history.save_filed()
    later = History(tmp_path)
    filed = [
        later.filed_under(f"baseline/{name}", f"new code of {name}", accepted=False, forced=False) for name in "ab"
    ]
    assert filed == ["old code of a", "old code of b"]


def test_both_forms_of_import_are_seen():
    assert list(imports("import snakemake.io\ndef f():\n from snakemake import api")) == [
        "snakemake.io",
        "snakemake.api",
    ]


def test_imports_run_one_way_and_the_library_knows_no_snakemake():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names}
    package = REPOSITORY / "workflow_scripts/piano2pop"
    for path in package.rglob("*.py"):
        place = path.relative_to(package)
        for top, *names in (name.split(".") for name in imports(path.read_text())):
            if top == "piano2pop":
                assert layer[names[0]] <= layer[place.with_suffix("").parts[0]], f"{path} imports {names}"
            assert top != "snakemake" or str(place) in KNOW_SNAKEMAKE, f"{path} imports snakemake"


def test_weights_that_count_as_code_change_the_name_of_the_results(tmp_path):
    extractor, names = EXTRACTOR._replace(like_code=str(tmp_path / "weights")), set()
    for content in (b"first", b"retrained"):
        (tmp_path / "weights").write_bytes(content)
        names.add(code_name("piano2pop.stages.cover.extract_lead_sheets", [extractor]))
    assert len(names) == 2
