# What the declarations share. A function in a declaration is given the PlannedJob, with its `config` and `variant`.

from dataclasses import replace
from functools import cache
from pathlib import Path

from piano2pop.config.checks import checked_kinds, checks_training, installed
from piano2pop.config.lineage import upstream_settings
from piano2pop.config.plugin_checks import own_metrics
from piano2pop.config.schema import COVER, NO_EDIT, SHARED, Models, Runtime
from piano2pop.config.sweeps import changed_values, config_of, demo_part, format_latent_overrides, overrides_of_run
from piano2pop.corpus.named_midi import midi_by_song
from piano2pop.corpus.scan import find_answers, find_audio, find_performances, printable
from piano2pop.corpus.split_table import excluded_songs, user_split
from piano2pop.engine.code import PACKAGE
from piano2pop.engine.configurations import corpus_of
from piano2pop.engine.stage import PUBLISH, Stage, copied, linked
from piano2pop.engine.workflow import Engine
from piano2pop.errors import InputError
from piano2pop.models.backends import EXTRACTOR, SHIPPED_PERFORMER, backend, chosen_backend
from piano2pop.models.devices import announce_fallback
from piano2pop.models.fetch import model_files
from piano2pop.models.plugin_file import EDIT, METRIC
from piano2pop.models.plugins import plugins, plugins_of
from piano2pop.report.models import cover_rows, model_rows
from piano2pop.store import runs

ROOT = Path(str(workflow.current_basedir)).parent
ENVIRONMENT = str(ROOT / "envs" / "piano2pop.yaml")
TEMPLATES = sorted((PACKAGE / "report" / "templates").iterdir())

engine = Engine(workflow, config, is_main=(ROOT / "Snakefile").resolve() == Path(workflow.main_snakefile).resolve())


wildcard_constraints:
    key="[0-9a-f]{32}",
    part=r"[\w.-]+",


def training_memory_mb(wildcards):
    """Each training process builds the whole model in the machine's memory, before it moves that to its GPU."""
    return 40_000 + 24_000 * max(1, engine.gpus(wildcards))


def one_if_fetched(job):
    """A stage with no fetched model has no network that is worth a GPU."""
    return int(any(own.fetches or own.gpu for own in job.backends))


def system_of(job):
    """The name of the system whose draws a run takes."""
    return job.config.runs[job.variant][0]


def draw_settings(job):
    """A run's system, and the rates of the edits if it makes any."""
    system = job.config.systems[system_of(job)]
    return [system] if set(system.edits) == {NO_EDIT} else [system, "edit_rates"]


def drawn_notes(job):
    """The stages that make the sources which a run draws."""
    sources = job.config.systems[system_of(job)].sources
    stages = [TRANSCRIBE, MAKE_COVERS] if COVER in sources else [TRANSCRIBE]
    return stages + [job.plan.jobs(ADD_SOURCE, name) for name in sources if name in job.config.more_sources]


def covers_if_drawn(job):
    return MAKE_COVERS if job.config.draws_covers else None


def pinned_files(job, *names):
    """Some files of each pinned run, or of this job's own run if it has one."""
    pins = {run: name for run, name in job.config.pin.items() if job.variant in ("", run)}
    return [runs.run_folder(job.config.results, *pin) / name for pin in pins.items() for name in names]


def given_weights(job):
    """The file of a run's pinned weights or of its checkpoint, as a list. It is empty if the run is trained here."""
    if job.variant in job.config.checkpoints:
        return [job.config.checkpoints[job.variant]]
    return pinned_files(job, runs.WEIGHTS)


def start_weights(job):
    """The file of the weights that a run starts from, as a list. It is empty if the run starts anew."""
    folder = job.config.training.start_from
    return [folder / runs.WEIGHTS] if folder else []


def made_by(job):
    """The job that makes the windows of one run or outside system, or of the references."""
    if job.variant == "references":
        return REFERENCE_WINDOWS
    return job.plan.jobs(RUN_BASELINE if job.variant in job.config.baselines else GENERATE_WINDOWS, job.variant)


def performer_name(job):
    """The Performer that a job plays with, or nothing if its covers come from elsewhere."""
    config = job.config
    if job.variant:
        return None if job.variant in config.cover_baselines else job.variant
    return None if config.covers.command or config.own_covers else config.covers.performer


def performer_weights(job):
    """The file of a job's Performer, as a list. It is empty if that Performer is trained here."""
    name, config = performer_name(job), job.config
    if name == config.covers.performer and config.covers.weights:
        return [str(config.covers.weights)]
    return [str(SHIPPED_PERFORMER)] if name and not config.performances else []


def trained_performer(job):
    name = performer_name(job)
    return job.plan.jobs(TRAIN_PERFORMER, name) if name and not performer_weights(job) else []


def performer_settings(job):
    if not performer_name(job):
        return []
    if weights := performer_weights(job):
        (content,) = job.plan.digests.of(weights)
        return ["cover_sampling", {"weights": str(job.config.covers.weights or ""), "digest": content}]
    return ["cover_sampling", {"trained": performer_name(job)}]


def performer_of_covers(plan):
    """What is published of the Performer that plays PiCo's covers, if that is trained here."""
    trained = trained_performer(plan.jobs(MAKE_COVERS)[0])
    return [PERFORMANCE_LIST, plan.jobs(PERFORMERS, f"performer.{trained[0].variant}")] if trained else []


def refuse_demo_over_corpus(config):
    if corpus := corpus_of(config.results):
        raise InputError(
            f"No corpus is set, so this would run the demo, but {config.results} holds the results of the corpus "
            f"{corpus}. Add `--config corpus={corpus}`, or give the demo its own folder: `--config results=demo_results`."
        )


def needs_performances(config):
    if not config.performances:
        raise InputError("Set `performances` to a folder of piano MIDI to train on.")


def performance_files(job):
    folder = job.config.performances
    return [f"{folder}/{file}" for files in find_performances(folder) for file in files] if folder else []


def own_split(job):
    """The artists, the sides and the exclusions that the user gave. The demo holds out its first songs."""
    config, names = job.config, sorted(job.plan.songs.in_corpus())
    artists, sides = user_split(names, config.songs, config.split, job.plan.songs.rows)
    if not config.corpus and not sides:
        sides = dict.fromkeys(names[: config.demo.held_out], "validation")
    excluded = excluded_songs(names, config.songs, config.exclude, job.plan.songs.rows)
    return {"artists": artists, "sides": sides, "excluded": excluded, "gone": len(job.plan.songs.gone)}


def baseline_outputs(job):
    """The files of a system that was run elsewhere, by their names."""
    baseline = job.config.baselines[job.variant]
    return {name: str(path) for name, path in find_audio(baseline.folder).items()} if baseline.model == "folder" else {}


def measure_settings(job):
    # Stem shares are totals over a window, which cross-fades hardly change.
    settings = ["embedding", job.config.separation.model_copy(update={"overlap": 0.0})]
    if job.config.windows.separated_s:
        settings.append({"separated_s": job.config.windows.separated_s})
    return settings


def heard_as(config):
    """What APA's reference depends on, besides the music and the embedding."""
    codec = config.latents.model if chosen_backend(config, "latents").colours_audio else ""
    return {"codec": codec, "window length": config.windows.length_s}


def list_answers(study):
    answers, ignored = find_answers(study.answers) if study.answers else ([], [])
    return {"answers": [str(study.answers / file) for file in answers], "ignored": list(map(printable, ignored))}


def cover_page(config):
    untrained = [name for name in config.performers if name not in cover_rows(config)]
    remarks = [f"Left out: {', '.join(untrained)}. They need the setting performances."] if untrained else []
    return {"synthetic": not config.corpus, "separator": config.separation.model, "remarks": remarks}


def own_edits(*systems):
    """The plug-ins among the edits that some systems draw."""
    return [plugin for name, plugin in plugins_of(EDIT).items() if any(name in system.edits for system in systems)]


def drawn_edits(job):
    """The plug-ins among the edits that a run draws."""
    return own_edits(job.config.systems[system_of(job)])


def checked_plugin(job):
    return next(plugin for plugin in plugins() if plugin.label == job.variant)


def settings_to_check(job):
    """The settings that a plug-in back end is loaded with."""
    plugin = checked_plugin(job)
    if plugin.kind == "arranger":
        return ["arranger", "latents"]
    if plugin.kind == "baselines":
        return [next(own for own in job.config.baselines.values() if own.model == plugin.name)]
    return [] if plugin.kind in (EDIT, METRIC, "cover_baselines") else [plugin.kind]
