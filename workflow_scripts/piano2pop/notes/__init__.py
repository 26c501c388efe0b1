"""Notes as columns, their MIDI files and their piano roll."""
