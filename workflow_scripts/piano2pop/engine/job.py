"""What a stage's module is given, and what it gives back.

A module defines one of two functions. `tasks` yields a Task for each song or window, which is cached by itself.
`write` fills one folder for the whole job. Both are given whichever of these they name as parameters:

- `job`, a Job, and for `write` the empty `folder`;
- a section of the declared settings, found by its type;
- the entries of a declared read, as a list, as a dictionary by song, or as the only Entry;
- any other declared value, by its name.

On a GPU several tasks are made at once, in threads. They may share a `shared_model`, and nothing else that changes.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, get_args, get_origin, get_type_hints

from piano2pop.config.schema import Runtime, Section
from piano2pop.engine.digests import readable_digest
from piano2pop.errors import InputError
from piano2pop.models.devices import has_gpu
from piano2pop.store.cache import Cache, Entry, adapter
from piano2pop.store.files import digest
from piano2pop.store.recipe import Recipe


@dataclass(frozen=True)
class Task[Facts]:
    song_id: str
    key: str
    make: Callable[[Path], Facts]  # It fills an empty folder, and returns a dataclass or nothing.
    labels: Any = None  # A dataclass of facts that belong to this use of the result, and are not cached with it.
    batch: Batch[Any, Any] | None = None


@dataclass
class Batch[Item, Result]:
    """Tasks for a model that takes several songs at once. Each result is still cached by itself."""

    size: int
    compute: Callable[[list[Item]], Sequence[Result]]
    _items: dict[str, Item] = field(default_factory=dict)
    _results: dict[str, Result] = field(default_factory=dict)

    def task[Facts](
        self, song_id: str, key: str, item: Item, write: Callable[[Result, Path], Facts], labels: Any = None
    ) -> Task[Facts]:
        self._items[key] = item
        return Task(song_id, key, lambda folder: write(self._results.pop(key), folder), labels, self)

    def prepare(self, keys: Sequence[str]) -> None:
        self._results.update(zip(keys, self.compute([self._items[key] for key in keys]), strict=True))


@dataclass
class Job:
    module: str
    code: dict[str, str]  # The planned digest of each module that it may run.
    cache_name: str
    key: str
    variant: str
    shard: str
    recipe: Recipe
    given: dict[str, Any]
    files: dict[str, str]  # The planned digest of each of the user's files. It is empty for an unreadable one.
    reads: dict[str, list[str]]
    upstream: list[str]
    is_kept: bool
    gpus: int
    runtime: Runtime
    scratch: Path = Path()  # A temporary folder that lasts as long as the job.
    # A stage adds to these the files that it keeps outside the cache. It is redone if they change.
    same_size: list[Path] = field(default_factory=list)
    same_bytes: list[Path] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)  # Lines for the end of the run. RESULTS/ stands for that folder.
    read_keys: dict[str, list[str]] = field(default_factory=dict)  # By song, its keys in the reads after the first.
    durations_s: dict[str, float] = field(default_factory=dict)  # Of the songs of its shard.

    @classmethod
    def of(cls, order: dict[str, Any], results: Path) -> Self:
        runtime = Runtime(**order["runtime"] | {"results": results})
        fields: dict[str, Any] = order | {"recipe": Recipe(**order["recipe"]), "runtime": runtime}
        return cls(**fields)

    @property
    def results(self) -> Path:
        return self.runtime.results

    @property
    def models(self) -> Path:
        return self.runtime.model_folder

    @property
    def holds_gpu(self) -> bool:
        return bool(self.gpus) and has_gpu()

    @property
    def cache(self) -> Cache:
        return Cache(self.results, self.cache_name)

    def key_for(self, *parts: Any) -> str:
        """The key of a task that depends on this job's recipe and on `parts`."""
        return digest([self.recipe.key, *parts])

    def checked(self, path: str | Path) -> Path:
        """One of the declared files, if it still is what was planned."""
        if readable_digest(str(path)) != self.files[str(path)]:
            raise InputError(f"{path} has changed or gone since the run began. Run again.")
        return Path(path)

    def bind[Result](
        self, function: Callable[..., Result], reads: Mapping[str, list[Entry[Any]]]
    ) -> tuple[Callable[..., Result], list[Entry[Any]]]:
        """A stage's function with its arguments, and the songs of the shard that an earlier stage has skipped."""
        skipped: dict[str, Entry[Any]] = {}
        for number, entries in enumerate(reads.values() if self.shard else ()):
            for entry in filter(lambda entry: entry.song_id, entries):
                if not entry.ok:
                    skipped.setdefault(entry.song_id, Entry(entry.song_id, reason=entry.reason))
                elif number:
                    self.read_keys.setdefault(entry.song_id, []).append(entry.key)
                else:
                    self.durations_s[entry.song_id] = entry.stored.get("duration_s", 0)
        arguments: dict[str, Any] = {}
        for name, hint in get_type_hints(function).items():
            sections = [own for own in (hint, *get_args(hint)) if isinstance(own, type) and issubclass(own, Section)]
            if name in reads:
                arguments[name] = _shaped([entry for entry in reads[name] if entry.song_id not in skipped], hint)
            elif name in self.given or name in self.recipe.values:
                arguments[name] = adapter(hint).validate_python((self.recipe.values | self.given)[name])
            elif sections and name != "return":
                read = self.recipe.section if hint is sections[0] else self.recipe.optional
                arguments[name] = read(sections[0])
            elif hint is Job:
                arguments[name] = self
        return partial(function, **arguments), list(skipped.values())


def _shaped(entries: list[Entry[Any]], hint: Any) -> Any:
    shape = get_origin(hint)
    (kind,) = get_args(hint if shape is Entry else get_args(hint)[-1])
    entries = [replace(entry, kind=kind) for entry in entries]
    if shape is Entry:
        return entries[0]
    return {entry.song_id: entry for entry in entries} if shape is dict else entries
