"""`sonar mcp sonar`: read-only tools on SonarQube and on the workspace's queue."""
