"""The metrics, and the song-cluster bootstrap."""
