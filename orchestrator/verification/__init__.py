"""Runs the test suites, the scanner and the quick check on commits of the private clone."""
