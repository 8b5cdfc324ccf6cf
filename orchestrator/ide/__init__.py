"""Compiles, tests and runs a JVM project: in IntelliJ IDEA if the project is open there, else with Maven or Gradle."""
