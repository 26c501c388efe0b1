"""PiCoGen (Tan et al., 2024): a song to a lead sheet, and the lead sheet to a piano cover."""
