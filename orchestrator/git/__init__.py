"""All use of git: the user's repository, the private clone, its worktrees, and patches."""
