"""Back ends that compute almost nothing, and wait as long as an H100 would."""
