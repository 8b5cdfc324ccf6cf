"""Applies patches to the user's repository: the `apply` and `checkout` commands."""
