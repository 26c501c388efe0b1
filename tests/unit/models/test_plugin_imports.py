"""The modules that plug-ins import, and the code that reaches a plug-in through a registry."""

import pytest

from piano2pop.engine import code
from piano2pop.engine.plugin_code import plugin_code
from piano2pop.models.plugins import plugins_of, use_plugins

HEADER = "from piano2pop import plugin\n"
REGISTRY = "TABLE = {}\ndef register(function):\n    TABLE[function.__name__] = function\n    return function\n"


@pytest.fixture(autouse=True)
def deactivate_plugins():
    yield
    use_plugins([])


def write_files(directory, sources):
    for name, source in sources.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(source)
    return directory / next(iter(sources))


def write_edit(directory, import_line, helpers):
    """Write the edit that is named after `directory`. It returns `get_value()`."""
    source = f"{HEADER}{import_line}\n@plugin.edit\ndef {directory.name}(notes, rng):\n    return get_value()\n"
    return write_files(directory, {f"{directory.name}_edit.py": source} | helpers)


def compute_digests():
    code.modules_of.cache_clear()
    code._path.cache_clear()
    return {name: plugin_code(plugin) for name, plugin in plugins_of("edit").items()}


@pytest.mark.parametrize(
    ("import_line", "value_file", "helpers"),
    [
        ("from utils import get_value", "utils.py", {}),
        ("def get_value():\n    import utils\n    return utils.get_value()", "utils.py", {}),
        ("from first import get_value", "utils.py", {"first.py": "from utils import get_value"}),
        ("from utils import get_value", "utils/inner.py", {"utils/__init__.py": "from utils.inner import get_value"}),
        ("from utils.inner import get_value", "utils/inner.py", {}),
    ],
    ids=["module", "deferred", "indirect", "package", "namespace package"],
)
def test_each_directory_imports_and_digests_its_own_module(tmp_path, import_line, value_file, helpers):
    def write_plugin(name, value):
        return write_edit(tmp_path / name, import_line, helpers | {value_file: f"def get_value(): return {value}"})

    use_plugins([write_plugin("one", 1), write_plugin("two", 2)])
    assert [plugin(None, None) for plugin in plugins_of("edit").values()] == [1, 2]
    before = compute_digests()
    write_plugin("two", 3)
    after = compute_digests()
    assert (after["one"] == before["one"], after["two"] == before["two"]) == (True, False)
    use_plugins([tmp_path / "two/two_edit.py"])
    assert compute_digests()["two"] == after["two"]  # The alias is not part of the digest.


def test_replaced_plugins_do_not_leave_their_modules_loaded(tmp_path):
    for name, value in {"one": 1, "two": 2}.items():
        helpers = {"utils.py": f"def get_value(): return {value}"}
        use_plugins([write_edit(tmp_path / name, "from utils import get_value", helpers)])
        assert plugins_of("edit")[name](None, None) == value


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("from registry import register\n@register\ndef variant(): return VALUE", True),
        ("import registry as r\n@r.register\nclass Variant:\n    value = VALUE", True),
        ("from registry import *\n@register\ndef variant(): return VALUE", True),
        ("import variants", True),
        ("import functools\n@functools.cache\ndef unrelated(): return VALUE", False),
        ("import torch\n@torch.no_grad()\ndef unrelated(): return VALUE", False),
        ("import variants\ndef unrelated(): return variants.variant()", False),
    ],
)
def test_registered_function_is_part_of_the_digest(tmp_path, source, counts):
    digests = []
    for value in "12":
        variants = f"from registry import register\n@register\ndef variant(): return {value}"
        lines = f"from registry import TABLE\nget_value = lambda: TABLE['variant']()\n{source.replace('VALUE', value)}"
        use_plugins([write_edit(tmp_path / "one", lines, {"registry.py": REGISTRY, "variants.py": variants})])
        digests.append(compute_digests()["one"])
    assert (digests[0] != digests[1]) == counts
