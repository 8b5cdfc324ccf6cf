"""Measures which lines a run of a suite executes, without changing the project or its environment."""
