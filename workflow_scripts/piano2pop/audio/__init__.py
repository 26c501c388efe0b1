"""Audio as float32 arrays of shape [channels, samples], or [samples] when mono."""
