"""The Performer: a lead sheet to a piano performance."""
