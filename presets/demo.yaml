# Laid over offline.yaml: minutes on two cores.

checkpoint_every_s: 20

demo:
  songs: 24
  held_out: 10  # bootstrap.min_songs, so that the report has intervals
  bars: 6

arranger:  # half the work of offline.yaml's per step
  layers: 1
  encoder_width: 64

training:
  steps: 200
  encoder_rate: 6.0e-3
  backbone_rate: 6.0e-3
  warmup_steps: 20
  ema: 0.95
  grow_after_steps: 170
  grow_every_steps: 30
  max_window_s: 6

validation:
  every_steps: 50

windows:
  per_song: 1
  length_s: 6
  separated_s: 4  # one segment of the separator

listening:
  windows: 6
