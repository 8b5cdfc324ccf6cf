"""Decides whether a changed file is the same program as before. `docs/evidence.md` lists what counts as the program."""
