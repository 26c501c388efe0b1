# snakemake --workflow-profile slurm --config corpus=DIR
# Copy this folder to name your own partitions and account; docs/cluster.md says how.
executor: slurm
jobs: 100
cores: 64  # the most that one job may ask for
local-cores: 2
latency-wait: 60
keep-going: true
rerun-incomplete: true
nolock: true  # The workflow holds its own lock, which a killed run does not leave behind.
show-failed-logs: true
scheduler: greedy
rerun-triggers: [mtime]  # No file time counts either: every input is ancient, and each output's path holds its key.
# Every long job goes on where it stopped, so these also let training outlast its time limit.
# A self-check or a rehearsal is never retried.
retries: 10

default-resources:
  mem_mb: 4000 * min(attempt, 4)
  runtime: 120
  nodes: 1  # Or a job's GPUs could be on several machines.

set-threads:
  separate: 8
  transcribe: 8
  add_source: 8
  encode_latents: 2
  train_system: 8
  rehearse_training: 8
  check_model: 4
  run_baseline: 4
  track_beats: 2
  generate_windows: 4
  reference_windows: 4
  measure: 4
  bootstrap: 4
  extract_lead_sheets: 2
  make_covers: 2
  hear_originals: 4
  score_covers: 2
  train_performer: 4

set-resources:
  separate:
    mem_mb: 12000 * min(attempt, 3)
    runtime: 240
  transcribe:
    mem_mb: 12000 * min(attempt, 3)
    runtime: 240
  add_source:
    mem_mb: 12000 * min(attempt, 3)
    runtime: 240
  track_beats:
    mem_mb: 6000 * min(attempt, 3)
  encode_latents:
    mem_mb: 6000 * min(attempt, 3)
  catalog:
    mem_mb: 8000 * min(attempt, 4)
  write_manifests:
    mem_mb: 8000 * min(attempt, 4)
  train_system:  # Its memory follows training.processes, unless mem_mb is set here.
    runtime: 1440
    slurm_extra: "'--signal=URG@600'"  # Ten minutes before the limit, it saves a checkpoint and stops.
  train_performer:
    mem_mb: 16000
    runtime: 1440
    slurm_extra: "'--signal=URG@600'"
  hear_originals:
    mem_mb: 12000 * min(attempt, 3)
    runtime: 480
  rehearse_training:  # Give it the partition and the cards of train_system.
    runtime: 240
  check_model:
    mem_mb: 32000
    runtime: 30
  check_plugin:
    mem_mb: 16000
    runtime: 30
  measure_own:
    mem_mb: 8000
    runtime: 240
  generate_windows:
    mem_mb: 32000
    runtime: 480
  run_baseline:
    mem_mb: 32000
    runtime: 480
  compare_pairs:
    runtime: 240
  reference_windows:
    mem_mb: 8000
    runtime: 240
  measure:
    mem_mb: 12000
    runtime: 240
