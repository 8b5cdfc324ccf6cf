"""The local re-scan: SonarQube's own scanner with the real project's rules, whose report is never uploaded."""
