"""Issues, batches and their domain rules. This package performs no I/O."""
