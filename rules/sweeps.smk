# What the declarations need for `systems` with overrides, and for `more_sources`.
# A row of `systems` may override settings, and its jobs are then planned under those. A job that comes out the same as
# under the shared settings is the same job, and runs once.


def demo_overrides(config, system):
    return demo_part(config.overrides.get(system, {}))


def setups(plan):
    """Each system's job that joins its segments, and a name for each such job: `shared`, or its first system."""
    names, by_system = {plan.jobs(JOIN_SEGMENTS)[0]: SHARED}, {}
    for system in plan.config.systems:
        (by_system[system],) = plan.under(demo_overrides(plan.config, system)).jobs(JOIN_SEGMENTS)
        names.setdefault(by_system[system], system)
    return by_system, names


def get_latent_plans(plan):
    """Return a plan for each distinct set of overrides that affects latents, sorted by that set as JSON."""
    plans = {format_latent_overrides({}): plan}
    for system, overrides in plan.config.overrides.items():
        plans.setdefault(format_latent_overrides(changed_values(plan.config, system)), plan.under(overrides))
    return dict(sorted(plans.items()))


def manifest_rows(job):
    config, (by_system, names) = job.config, setups(job.plan)
    rows = [
        {
            "name": name,
            "system": system.model_dump(mode="json"),
            "edit_rates": config_of(config, name).edit_rates.model_dump(mode="json"),
            "setup": names[by_system[name]],
            "upstream": upstream_settings(config_of(config, name), name),
            "overrides": changed_values(config, name),
        }
        for name, system in config.systems.items()
    ]
    return [{"rows": rows, "setup_names": list(names.values())}]


def second_transcriber(job):
    """The settings of the transcriber of a job's source, or nothing if that source is a folder of MIDI."""
    return job.config.more_sources[job.variant].transcription


def check_of_second_transcriber(job):
    if not second_transcriber(job) or "transcription" not in checked_kinds(job.config):
        return None
    return job.plan.under({"transcription": second_transcriber(job)}).jobs(CHECK_MODEL, "transcription")


@cache
def midi_of_all_shards(plan, source):
    return midi_by_song(source, plan.config.more_sources[source].midi, plan.songs)


def midi_of_source(job):
    """The path of each song's file in the folder of a job's source, by the song's id."""
    if second_transcriber(job):
        return {}
    found = midi_of_all_shards(job.plan, job.variant)
    return {song_id: found[song_id] for song_id in job.songs if song_id in found}
