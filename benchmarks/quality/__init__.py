"""Measures an agent's fix quality: runs the real pipeline on a sample project and scores it with hidden tests."""
