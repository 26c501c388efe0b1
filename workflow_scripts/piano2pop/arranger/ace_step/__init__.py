"""ACE-Step 1.5, from its makers' own files, through diffusers."""
