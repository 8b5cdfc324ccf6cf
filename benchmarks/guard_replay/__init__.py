"""Replays real clean-up commits, and harmful mutants of them, through the guard."""
