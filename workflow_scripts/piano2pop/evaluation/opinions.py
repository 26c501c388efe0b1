"""Listeners' saved answers, and their mean opinion scores."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import scipy.stats
from pydantic import BaseModel, Field, ValidationError

from piano2pop.errors import InputError
from piano2pop.store.files import FORMAT_FIELD, check_format, read_json

FEWEST = 3  # listeners, and songs, for an interval
KEYS = "study_keys"  # the folder of the studies' keys, under results/

# What listeners compare each version with: the piano that an arranger was given, or the song that was covered.
Reference = Literal["piano", "song"]
PIANO: Reference = "piano"
SONG: Reference = "song"
ANSWERS_SETTING = {PIANO: "study.answers", SONG: "cover_study.answers"}


class Answers(BaseModel):
    version: int = Field(validation_alias=FORMAT_FIELD)
    study: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]
    listener: str
    saved: str
    ratings: dict[str, dict[str, Annotated[int, Field(ge=1, le=5, strict=True)]]]  # by clip, then by scale


def read_ratings(paths: Sequence[Path], keys: Path, reference: Reference = PIANO) -> pd.DataFrame:
    """One row for each rating. Of a listener's files for one study, the last that was saved counts."""
    setting = ANSWERS_SETTING[reference]
    if not paths:
        raise InputError(f"{setting}: set it to a folder that holds the .json files which listeners saved.")
    latest: dict[tuple[str, str], tuple[Answers, Path]] = {}
    for path in paths:
        try:
            answers = Answers.model_validate(json.loads(path.read_bytes()))
        except ValueError, ValidationError:
            raise InputError(f"{path} is not a file of answers as the study's page saves them.") from None
        check_format(answers.version, path)
        if answers.saved >= latest.get((answers.study, answers.listener), (answers,))[0].saved:
            latest[answers.study, answers.listener] = answers, path
    if len(studies := sorted({study for study, _ in latest})) > 1:
        raise InputError(f"The answers are to different studies ({', '.join(studies)}). Give each its own folder.")
    rows = []
    for (study, listener), (answers, path) in sorted(latest.items()):
        if not (keys / f"{study}.json").exists():
            raise InputError(f"{path} answers a study that was not made here: {keys} has no {study}.json.")
        key = read_json(keys / f"{study}.json")
        if (theirs := key.get("reference", PIANO)) != reference:
            raise InputError(
                f"{setting}: {path} answers a study whose reference is the {theirs}. "
                f"Give its folder as {ANSWERS_SETTING[theirs]}."
            )
        for clip, scales in answers.ratings.items():
            if clip not in key["clips"] or scales.keys() - key["scales"].keys():
                raise InputError(f"{path} rates a clip or a scale that its study does not have.")
            for scale, rating in scales.items():
                answer = {"listener": listener, "scale": scale, "question": key["scales"][scale], "rating": rating}
                rows.append(key["clips"][clip] | answer)
    if not rows:
        raise InputError(f"{setting}: no file there holds a rating.")
    return pd.DataFrame(rows)


def opinion_score(ratings: pd.DataFrame) -> dict[str, float]:
    """The mean of one system on one scale. Its 95% interval takes both listeners and songs as samples.

    The variance is clustered both ways (Cameron, Gelbach and Miller), with Satterthwaite's degrees of freedom.
    """
    mean, groups = ratings["rating"].mean(), {name: ratings[name].nunique() for name in ("listener", "song_id")}
    reach = np.nan
    if min(groups.values()) >= FEWEST:
        errors = (ratings["rating"] - mean) / len(ratings)

        def variance(*by: str) -> float:
            sums = errors.groupby([ratings[name] for name in by]).sum().to_numpy()
            return float(sums @ sums * len(sums) / (len(sums) - 1))

        parts = np.array([variance(name) for name in groups])
        total = max(parts.sum() - variance(*groups), *parts)
        freedom = total**2 / (parts**2 / (np.array([*groups.values()]) - 1)).sum() if total else 1
        reach = scipy.stats.t.ppf(0.975, freedom) * np.sqrt(total)
    sizes = {"n_ratings": len(ratings), "n_listeners": groups["listener"], "n_songs": groups["song_id"]}
    return {"mos": mean, "ci_low": np.maximum(mean - reach, 1), "ci_high": np.minimum(mean + reach, 5)} | sizes
