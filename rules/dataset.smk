from piano2pop.dataset.trainable import check_trainable

LIST_LATENTS = Stage(
    "dataset.list_latents",
    name="list_latents",
    settings=["latents"],
    reads=lambda job: {
        "catalog": CATALOG,
        "latents": [plan.jobs(ENCODE_LATENTS) for plan in get_latent_plans(job.plan).values()],
        "marked": MARK_SONGS,
    },
    given=lambda job: {"models": {key: plan.config.latents.model for key, plan in get_latent_plans(job.plan).items()}},
)
LATENT_LIST = copied(LIST_LATENTS, "manifests/latents.parquet")
FOR_LATENTS = [*FOR_MANIFESTS, LATENT_LIST]


rule list_latents:
    """The table of where each song's latents are."""
    input:
        engine.inputs,
    output:
        engine.index(LIST_LATENTS),
    log:
        engine.log(LIST_LATENTS),
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"


rule latents:
    """The manifests and each song's latents, for `Dataset` and `piano2pop export`. It trains nothing."""
    input:
        engine.target(*FOR_LATENTS),


UNPACK_EXPORT = Stage(
    "dataset.unpack_export",
    name="unpack",
    variants=exported_parts,
    files=exported_files,
    check=check_trainable,
)


rule unpack_export:
    """Take the songs, notes or latents that training reads from an export."""
    input:
        engine.inputs,
    output:
        engine.index(UNPACK_EXPORT),
    log:
        engine.log(UNPACK_EXPORT),
    benchmark:
        engine.timing(UNPACK_EXPORT)
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"
