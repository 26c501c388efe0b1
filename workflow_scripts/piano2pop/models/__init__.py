"""The models: which back end serves each stage, where its weights come from, and whether they work."""
