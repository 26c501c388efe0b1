"""The Extractor: a song to a lead sheet."""
