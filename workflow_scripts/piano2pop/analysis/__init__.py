"""What is measured from audio: stems, notes, beats, latents and embeddings."""
