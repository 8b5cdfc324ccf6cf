"""The checks that verify a patch: the guard, the project's tests and the re-scan."""
