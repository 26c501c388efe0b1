"""The training loop that the arranger and the Performer share."""
