# ACE-Step with its weights frozen and low-rank adapters trained, for a 24 GB card. Not in the paper.

arranger:
  lora_rank: 64

training:
  backbone_rate: 1.0e-4
