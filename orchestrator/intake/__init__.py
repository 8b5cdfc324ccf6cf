"""Reads issues from a SonarQube server, a saved file or a scan of the base commit."""
