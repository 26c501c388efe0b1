MAKE_CLIPS = Stage(
    "listen.make_clips",
    name="clips",
    settings=lambda job: ["listening", {"systems": list(job.config.evaluated)}],
    reads={"chosen": CHOOSE_WINDOWS, "references": REFERENCE_WINDOWS, "made": [GENERATE_WINDOWS, RUN_BASELINE]},
)


rule make_clips:
    """Listening copies of some windows."""
    input:
        engine.inputs,
    output:
        engine.index(MAKE_CLIPS),
    log:
        engine.log(MAKE_CLIPS),
    benchmark:
        engine.timing(MAKE_CLIPS)
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"


WRITE_LISTENING_PAGE = Stage(
    "listen.write_listening_page",
    name="listen",
    settings=["listening"],
    reads={"chosen": CHOOSE_WINDOWS, "clips": MAKE_CLIPS},
    files=TEMPLATES,
)


rule write_listening_page:
    """The listening page, with its audio beside it."""
    input:
        engine.inputs,
    output:
        engine.index(WRITE_LISTENING_PAGE),
    log:
        engine.log(WRITE_LISTENING_PAGE),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"


WRITE_STUDY = Stage(
    "listen.write_study",
    name="study",
    settings=lambda job: [{"length": job.config.study.windows, "scales": list(job.config.study.scales.items())}],
    reads={"evaluated": CHOOSE_WINDOWS, "clips": MAKE_CLIPS},
    files=TEMPLATES,
)
STUDY = copied(WRITE_STUDY, "study")


rule write_study:
    """The blind listening study, and its key."""
    input:
        engine.inputs,
    output:
        engine.index(WRITE_STUDY),
    log:
        engine.log(WRITE_STUDY),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"


rule study:
    """A blind listening study, as a folder to give to listeners, in study/."""
    input:
        engine.target(*FOR_GENERATE, STUDY),


SCORE_OPINIONS = Stage(
    "listen.score_opinions",
    name="opinions",
    files=lambda job: [*list_answers(job.config.study)["answers"], *TEMPLATES],
    given=lambda job: list_answers(job.config.study),
)
OPINION_FILES = ["opinions.html", "ratings.parquet", "opinion_scores_table.csv"]
OPINION_FILES += [f"opinion_scores.{suffix}" for suffix in ("parquet", "csv", "tex")]
OPINIONS = copied(SCORE_OPINIONS, *(f"reports/{name}" for name in OPINION_FILES))


rule score_opinions:
    """Mean opinion scores. It needs nothing but the study's key, and so retrains nothing."""
    input:
        engine.inputs,
    output:
        engine.index(SCORE_OPINIONS),
    log:
        engine.log(SCORE_OPINIONS),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"


rule opinion_scores:
    """The listeners' answers as mean opinion scores, in reports/opinions.html."""
    input:
        engine.target(OPINIONS),


WRITE_COVER_STUDY = Stage(
    "listen.write_cover_study",
    name="cover_study",
    settings=lambda job: [
        {
            "count": job.config.cover_study.songs,
            "length_s": job.config.cover_study.length_s,
            "scales": list(job.config.cover_study.scales.items()),
        }
    ],
    reads={"songs": INGEST, "scored": SCORE_COVERS},
    files=TEMPLATES,
)
COVER_STUDY = copied(WRITE_COVER_STUDY, "cover_study")


rule write_cover_study:
    """The blind listening study of piano covers, and its key."""
    input:
        engine.inputs,
    output:
        engine.index(WRITE_COVER_STUDY),
    log:
        engine.log(WRITE_COVER_STUDY),
    benchmark:
        engine.timing(WRITE_COVER_STUDY)
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"


rule cover_study:
    """A blind study of the covers of cover_report, as a folder to give to listeners, in cover_study/."""
    input:
        engine.target(*FOR_COVER_REPORT, COVER_STUDY),


SCORE_COVER_OPINIONS = Stage(
    "listen.score_cover_opinions",
    name="cover_opinions",
    files=lambda job: [*list_answers(job.config.cover_study)["answers"], *TEMPLATES],
    given=lambda job: list_answers(job.config.cover_study),
)
COVER_OPINIONS = copied(SCORE_COVER_OPINIONS, *(f"reports/cover_{name}" for name in OPINION_FILES))


rule score_cover_opinions:
    """Mean opinion scores of covers. It needs nothing but the study's key."""
    input:
        engine.inputs,
    output:
        engine.index(SCORE_COVER_OPINIONS),
    log:
        engine.log(SCORE_COVER_OPINIONS),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        launch=engine.command,
    shell:
        "{params.launch} {output:q} {log:q}"


rule cover_opinion_scores:
    """The answers to the study of covers as mean opinion scores, in reports/cover_opinions.html."""
    input:
        engine.target(COVER_OPINIONS),
