"""The user's songs: finding them, checking them, and dividing them between training and validation."""
