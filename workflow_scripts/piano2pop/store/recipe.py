"""A recipe is all that a stage's results depend on, besides songs and other results: its settings and its code."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from piano2pop.config.schema import Section
from piano2pop.store.files import digest, read_json


@dataclass(frozen=True)
class Recipe:
    code: str
    values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, code: str, *sections: Section, **values: Any) -> Self:
        dumped = {type(section).__name__.lower(): section.model_dump(mode="json") for section in sections}
        return cls(code, dumped | values)

    def with_values(self, **values: Any) -> Self:
        return type(self)(self.code, self.values | values)

    def identified(self, models: Path) -> Self:
        """The recipe with the digest of each fetched model beside its name, as keys need it."""
        digests = {name: read_json(models / f"{name}.json")["digest"] for name in self.values.get("models", ())}
        return self.with_values(models=digests) if digests else self

    @cached_property
    def key(self) -> str:
        return digest([self.code, self.values])

    def section[S: Section](self, kind: type[S]) -> S:
        return kind.model_validate(self.values[kind.__name__.lower()])

    def optional[S: Section](self, kind: type[S]) -> S | None:
        return self.section(kind) if kind.__name__.lower() in self.values else None
