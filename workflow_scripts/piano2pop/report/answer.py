"""The sentences that open the report: which system leads on what, which leads hold, and what that rests on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from piano2pop.evaluation.metrics import CLIPPED, CONTROL, CONTROL_WINS, Metric, shortfall
from piano2pop.report.columns import Column, Columns, first_placed, real_figure, systems_of, written

DIRECTIONS = {
    "higher": "higher is better",
    "lower": "lower is better",
    "nearer": "nearer to the real songs is better",
    "neither": "neither way is better",
}
MOST_NAMED = 3  # A longer list of systems is counted instead, where the rest can be named.


class Line(NamedTuple):
    label: str
    meaning: str
    text: str


class Answer(NamedTuple):
    verdict: str
    control: str  # Whether the systems beat the control. It is empty if no metric compares them.
    basis: str
    lines: list[Line]  # one for each metric


@dataclass(frozen=True)
class Standing:
    """How the systems stand on one metric."""

    metric: Metric
    text: str
    leader: str = ""  # The one system that has the best figure, if the metric can rank them.
    beaten: list[str] = field(default_factory=list)  # The systems over which its lead holds.
    holds: bool = False  # Whether that is every other system.
    untested: str = ""  # Why its lead cannot be tested, if it cannot.


def listed(words: Iterable[str], last: str = "and") -> str:
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final


def answer(figures: pd.DataFrame, pairs: pd.DataFrame, columns: Columns, described: Mapping[str, str]) -> Answer:
    """From one condition's tables of metrics and of pairs. `described` says in a few words what each system is."""
    standings = [
        _standing(figures, pairs[pairs["metric"] == name], column)
        for name, column in columns.items()
        if not systems_of(figures, column.metric).empty
    ]
    said = _why_no_lead_is_tested(standings)
    lines = [_line(one, said) for one in standings]
    seeds = int(figures["n_runs"].max())
    verdict = _verdict(standings, described)
    if seeds == 1:
        verdict = f"In these runs, {verdict}"
    elif verdict.split()[0] not in described:  # A system's name keeps its case.
        verdict = verdict[0].upper() + verdict[1:]
    control = _summarize_control(figures, pairs, columns)
    return Answer(verdict, control, _basis(int(figures["n_songs"].max()), seeds), lines)


def _summarize_control(figures: pd.DataFrame, pairs: pd.DataFrame, columns: Columns) -> str:
    """One sentence, in which metrics with the same outcome share a clause."""
    labels_by_outcome: dict[str, list[str]] = {}
    for name, column in columns.items():
        metric = column.metric
        control_pairs = pairs[(pairs["metric"] == name) & (pairs["system_b"] == CONTROL)]
        if metric.better != "neither" and not control_pairs.empty:
            outcome = _compare_with_control(control_pairs, column, figures)
            labels_by_outcome.setdefault(outcome, []).append(metric.label)
    clauses = [f"on {listed(labels)}, {outcome}" for outcome, labels in labels_by_outcome.items()]
    return f"Against the control, the piano with nothing added: {'; '.join(clauses)}." if clauses else ""


def _compare_with_control(control_pairs: pd.DataFrame, column: Column, figures: pd.DataFrame) -> str:
    """`control_pairs` has one row for each system, with the control as `system_b`."""

    def format_subject(names: list[str], singular: str, plural: str) -> str:
        if len(names) == len(control_pairs) > 1:
            return f"every system {singular}"
        subject = listed(names) if len(names) <= MOST_NAMED else f"{len(names)} of {len(control_pairs)} systems"
        return f"{subject} {singular if len(names) == 1 else plural}"

    if control_pairs["caveat"].str.contains(CONTROL_WINS).any():
        return "no system beats it"
    metric, real = column.metric, real_figure(figures, column.metric)
    # Figures that print the same are a tie.
    estimates = figures[figures["metric"] == metric.name].set_index("system")["estimate"].round(column.decimals)
    shortfalls = estimates.map(lambda estimate: shortfall(metric.better, estimate, real))
    systems, better = control_pairs["system_a"], control_pairs["better"]
    is_untested = control_pairs["reason"] != ""
    clauses = []
    if winners := systems[better == systems].tolist():
        clauses.append(format_subject(winners, "beats it", "beat it"))
    if losers := systems[better == CONTROL].tolist():
        clauses.append(format_subject(losers, "loses to it", "lose to it"))
    if ahead := [system for system in systems[is_untested] if shortfalls[system] < shortfalls[CONTROL]]:
        clauses.append(format_subject(ahead, "is ahead of it (not tested)", "are ahead of it (not tested)"))
    return listed(clauses) if clauses else "no system is shown to beat it"


def _why_no_lead_is_tested(standings: list[Standing]) -> str:
    """The reason that the verdict gives, or nothing if some lead can be tested."""
    reasons = [one.untested for one in standings if one.leader]
    return reasons[-1] if reasons and all(reasons) else ""


def _line(standing: Standing, said: str) -> Line:
    """`said` is the reason that the verdict has already given for all leads."""
    metric, text = standing.metric, standing.text
    if standing.untested and standing.untested != said:
        text += f" The lead is not tested: {standing.untested}."
    return Line(metric.label, f"{metric.meaning}; {DIRECTIONS[metric.better]}", text)


def _basis(songs: int, seeds: int) -> str:
    counted = "1 song" if songs == 1 else f"{songs:,} songs"
    if seeds == 1:
        return (
            f"This rests on {counted} and one training run of each system. So it speaks of these runs, and not of the "
            "methods: another seed could change the order. To compare the methods, set replicates to 3 or more."
        )
    return (
        f"This rests on {counted} and {seeds} training seeds of each trained system. "
        "A lead holds if it is too large to come from the choice of songs and seeds."
    )


def _standing(figures: pd.DataFrame, pairs: pd.DataFrame, column: Column) -> Standing:
    metric, systems = column.metric, systems_of(figures, column.metric)
    first = first_placed(figures, column)
    if not first:
        low, high = (_with_unit(figure, column) for figure in (systems["estimate"].min(), systems["estimate"].max()))
        return Standing(
            metric, f"The systems have {low}." if low == high else f"The systems range from {low} to {high}."
        )
    caveats = " ".join(systems.loc[first, "caveat"])
    if CONTROL_WINS in caveats:
        return Standing(metric, "This ranks nothing, since the piano with nothing added does as well as any system.")
    if CLIPPED in caveats:
        return Standing(metric, "This ranks nothing, since the best figure is clipped at the end of its scale.")

    figure = _with_unit(systems["estimate"][first[0]], column)
    if metric.better == "nearer":
        figure += f", where the real songs have {_with_unit(real_figure(figures, metric), column)}"
    if len(systems) == 1:
        return Standing(metric, f"{first[0]} has {figure}.")
    if len(first) > 1:
        tied = "All systems" if len(first) == len(systems) else listed(first)
        return Standing(metric, f"{tied} tie at {figure}.")
    return _lead(metric, first[0], figure, pairs)


def _with_unit(figure: float, column: Column) -> str:
    unit = column.metric.unit
    return written(figure, column.decimals) + (unit if unit in ("", "%") else f" {unit}")


def _lead(metric: Metric, leader: str, figure: str, pairs: pd.DataFrame) -> Standing:
    own = pairs[((pairs["system_a"] == leader) | (pairs["system_b"] == leader)) & (pairs["system_b"] != CONTROL)]
    rivals = own["system_a"].where(own["system_a"] != leader, own["system_b"])
    leads, is_tested = f"{leader} leads with {figure}.", own["reason"] == ""
    if not is_tested.any():
        return Standing(metric, leads, leader, untested=own["reason"].iloc[0])
    beaten, rest = rivals[own["better"] == leader].tolist(), rivals[is_tested & (own["better"] != leader)].tolist()
    if not beaten:
        outcome = f"The lead does not hold over {'any system' if is_tested.all() else listed(rest, 'or')}."
    elif not rest:
        outcome = f"The lead holds over {'every other system' if is_tested.all() else listed(beaten)}."
    elif len(rest) <= MOST_NAMED < len(beaten):
        outcome = f"The lead holds over {len(beaten)} systems, but not over {listed(rest, 'or')}."
    else:
        others = listed(rest, "or") if len(rest) <= MOST_NAMED else f"the other {len(rest)}"
        outcome = f"The lead holds over {listed(beaten)}, but not over {others}."
    if not is_tested.all():
        outcome += f" It is not tested against {listed(rivals[~is_tested], 'or')}: {own['reason'][~is_tested].iloc[0]}."
    return Standing(metric, f"{leads} {outcome}", leader, beaten, len(beaten) == len(rivals))


def _verdict(standings: list[Standing], described: Mapping[str, str]) -> str:
    """It starts in lower case. Only leads that hold are named, so that no reader takes chance for a result."""
    if len(described) == 1:
        return "there is only one system, so nothing is ranked."
    leads = [one for one in standings if one.leader]
    if not leads:
        return "no system leads on any metric."
    if reason := _why_no_lead_is_tested(standings):
        return f"no lead can be tested: {reason}."
    held: dict[str, list[str]] = {}
    for one in leads:
        if one.holds:
            held.setdefault(one.leader, []).append(f"{one.metric.label} ({one.metric.meaning})")
    if not held:
        if any(one.beaten for one in leads):
            return "no system is shown to be ahead of all the others, but some leads hold over some of them."
        if untested := [one.metric.label for one in leads if one.untested]:
            tested = [one.metric.label for one in leads if not one.untested]
            return (
                f"no system is shown to be best: on {listed(tested)} the lead could be chance, "
                f"and on {listed(untested)} it is not tested."
            )
        return "no system is shown to be best: every lead could be chance."
    if len(held) > 1:
        claims = [f"{system} ({described[system]}) leads on {listed(names)}" for system, names in held.items()]
        return f"the result is split: {'; '.join(claims)}. Each of these leads holds over every other system."
    ((system, names),) = held.items()
    named = f"{system} ({described[system]})"
    if all(one.leader == system for one in leads):
        return (
            f"{named} does best. No other system leads on any metric. Its lead holds over them all on {listed(names)}."
        )
    return f"only {named} has a lead that holds over every other system: on {listed(names)}."
