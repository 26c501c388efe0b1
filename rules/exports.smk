# What the declarations need for training from an export, in place of a corpus.

from piano2pop.config.sweeps import NO_OVERRIDES
from piano2pop.dataset.folder import Folder, archive_path, manifest_path
from piano2pop.dataset.trainable import exported_upstream, get_exported_latent_overrides


def unpacked(job, *names):
    """The job that unpacks one part of an export."""
    return job.plan.jobs(UNPACK_EXPORT, ".".join(names))


def exported_reads(job):
    """What a run reads in place of the corpus's stages, if it trains from an export."""
    if not job.config.export:
        return {}
    own = {part: unpacked(job, part, system_of(job)) for part in ("catalog", "notes")}
    is_shared = get_exported_latent_overrides(Folder(job.config.export), system_of(job)) == NO_OVERRIDES
    latents = unpacked(job, "latents") if is_shared else unpacked(job, "latents", system_of(job))
    return own | dict.fromkeys(["latents", "marked"], latents)


def exported_files(job):
    export, part = job.config.export, job.variant.partition(".")[0]
    tables = sorted(export.glob(str(manifest_path(Path(), "*"))))
    return tables if part == "catalog" else [*tables, archive_path(export, part)]


def exported_parts(config):
    if not config.export:
        return []
    return ["latents", *(f"{part}.{system}" for system in config.systems for part in ("catalog", "notes", "latents"))]


def upstream_of_run(job):
    """The settings that made a run's data. An export was made under its own."""
    if job.config.export:
        return exported_upstream(job.config.export, system_of(job))
    return upstream_settings(job.config, system_of(job))


def beside_training(plan):
    """What is published with the runs. The latents are listed only if the runs need all of them."""
    if plan.config.export:
        return []
    needed = {encoding for job in plan.jobs(TRAIN_SYSTEM) for encoding in job.reads["latents"]}
    if needed.issuperset(plan.jobs(LIST_LATENTS)[0].reads["latents"]):
        return FOR_LATENTS
    return FOR_MANIFESTS
