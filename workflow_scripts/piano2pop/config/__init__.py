"""Settings: their types, and how the files that hold them are layered."""
