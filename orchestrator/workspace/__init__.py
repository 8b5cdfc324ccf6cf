"""The directory that a command works in, its projects, and the progress of its work."""
