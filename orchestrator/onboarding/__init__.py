"""First-run commands: `demo`, `init` (writes the settings) and `doctor` (tests them)."""
