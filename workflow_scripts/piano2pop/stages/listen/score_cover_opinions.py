"""Mean opinion scores of piano covers, from the answers that listeners saved."""

from pathlib import Path

from piano2pop.engine.job import Job
from piano2pop.evaluation.opinions import KEYS, SONG
from piano2pop.report.opinions import format_ignored_files, write_opinions


def write(job: Job, answers: list[Path], ignored: list[str], folder: Path) -> None:
    write_opinions(answers, job.results / KEYS, SONG, folder / "reports", prefix="cover_")
    job.summary += format_ignored_files(ignored)
    job.summary.append("The report is RESULTS/reports/cover_opinions.html")
