"""Which code gives the same results as which: the record that the package ships, and the user's additions to it."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path

from piano2pop.engine.code import PACKAGE, modules_of
from piano2pop.engine.plugin_code import plugin_code
from piano2pop.models.backends import Backend
from piano2pop.models.plugin_file import Plugin
from piano2pop.store.files import digest, file_digest, read_record, write_json
from piano2pop.store.recipe import Recipe

SHIPPED = PACKAGE / "stages" / "versions.json"


@cache
def shipped() -> dict[str, dict[str, str]]:
    """For each stage and back end: the digest of its `code`, and the words that name its `results`."""
    return json.loads(SHIPPED.read_bytes())


def code_name(module: str, backends: Sequence[Backend], plugins: Sequence[Plugin] = ()) -> str:
    """The name of the results that a stage's code gives with some back ends and plug-ins."""
    words = _result_words(module, module) | {plugin_code(plugin) for plugin in plugins}
    for backend in backends:
        if backend.module.startswith(f"{PACKAGE.name}."):
            words |= _result_words(backend.label, backend.module)
            if backend.like_code:
                words.add(file_digest(PACKAGE / backend.like_code))
        elif not backend.plugin:
            # As for plug-ins, the implementation of the public API is not part of a user's back end.
            excluded = modules_of(module) | modules_of(PACKAGE.name) | modules_of(f"{PACKAGE.name}.plugin")
            words |= {code for name, code in modules_of(backend.module).items() if name not in excluded}
    return digest(sorted(words))


def _result_words(label: str, module: str) -> set[str]:
    code, recorded = digest(modules_of(module)), shipped().get(label)
    return set(recorded["results"].split()) if recorded and recorded["code"] == code else {digest([label, code])}


class History:
    """The recipes that were last run in a results folder, and the code that its user has accepted or forced."""

    def __init__(self, results: Path) -> None:
        self.results, self.folder = results, results / "recipes"
        # For each recipe, this maps the name of some code to the name that its results are filed under.
        self.filed: dict[str, dict[str, str]] = read_record(self.folder / "accepted.json").get("filed", {})
        self._forced: set[tuple[str, str]] = set()

    def last(self, name: str) -> Recipe | None:
        saved = read_record(self.folder / f"{name}.json")
        return Recipe(saved["code"], saved["values"]) if saved else None

    def filed_under(self, name: str, code: str, *, accepted: bool, forced: bool, label: str = "") -> str:
        """An acceptance or a forced rerun holds for good, for this recipe and this code alone.

        `label` is the name that the recipe was saved under, where a system has overridden its settings.
        """
        known = self.filed.get(name.partition("/")[0], {}) | self.filed.get(name, {})
        filed = known.get(code, code)
        if forced and (name, code) not in self._forced:  # Each plan of a sweep asks, and all must get one answer.
            self._forced.add((name, code))
            filed = digest([filed, "forced"])
        elif accepted and code not in known:
            filed = self._last_finished(label or name) or self._last_finished(name) or code
        if filed != known.get(code, code):
            self.filed.setdefault(name, {})[code] = filed
        return filed

    def _last_finished(self, name: str) -> str | None:
        """Users often start a run, see it redo a stage, stop it, and only then accept. So the code before is kept."""
        saved = read_record(self.folder / f"{name}.json")
        if all((self.results / index).exists() for index in saved.get("indexes", ())):
            return saved.get("code")
        return saved["code_before"] or saved["code"]

    def save(self, name: str, recipe: Recipe, indexes: Collection[str]) -> None:
        record = asdict(recipe) | {"indexes": list(indexes), "code_before": self._last_finished(name)}
        update_record(record, self.folder / f"{name}.json")

    def save_filed(self) -> None:
        update_record({"filed": self.filed}, self.folder / "accepted.json")


def update_record(record: dict[str, object], path: Path) -> None:
    if digest(read_record(path)) != digest(record):
        write_json(record, path)
