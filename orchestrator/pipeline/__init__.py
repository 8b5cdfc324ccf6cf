"""Turns claimed issues into verified patches. Start reading at `step_executor.py`."""
