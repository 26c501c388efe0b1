"""The demo's songs, composed from a seed: a band, a separate piano arrangement, and the truth about both."""
