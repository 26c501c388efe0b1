"""The piano-to-pop model: a roll encoder on a rectified-flow backbone, its training and its sampling."""
