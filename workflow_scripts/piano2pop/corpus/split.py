"""The train/validation split. It follows a hash, so that adding or renaming songs leaves the others in place."""

import math
from collections import Counter
from collections.abc import Sequence

from piano2pop.config.schema import Split
from piano2pop.store.files import digest


def split_songs(groups: Sequence[str], fixed: Sequence[str | None], settings: Split) -> list[str]:
    """Each song's side. Songs of one group (a recording, or an artist) stay together; `fixed` sides are kept.

    Where the user names validation songs and no training songs, all the rest train.
    """
    if set(fixed) - {None} == {"validation"}:
        return [side or "train" for side in fixed]
    sizes = Counter(group for group, side in zip(groups, fixed, strict=True) if side is None)
    place = {group: int(digest(group), 16) / 16**32 for group in sizes}
    wanted = min(settings.min_validation, math.ceil(len(groups) / 3))
    held_out, count = set(), fixed.count("validation")
    for group in sorted(sizes, key=place.__getitem__):
        if (place[group] < settings.validation_share or count < wanted) and count + sizes[group] < len(groups):
            held_out.add(group)
            count += sizes[group]
    return [side or ("validation" if group in held_out else "train") for group, side in zip(groups, fixed, strict=True)]
