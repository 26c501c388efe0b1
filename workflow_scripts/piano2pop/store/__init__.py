"""How results are kept on disk: whole or not at all, and under a key of what made them."""
