"""The dashboard file and the live review UI, which are rendered from the same templates."""
