"""A client for the Web API of SonarQube Server 9.9 and later, Community Build and Cloud."""
