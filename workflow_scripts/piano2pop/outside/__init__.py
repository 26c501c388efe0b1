"""Systems that are not trained here. Each turns a folder of pianos into a folder of productions."""
