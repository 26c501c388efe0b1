"""From transcriptions to pseudo demos: segments, eligibility, fallback and edits."""
