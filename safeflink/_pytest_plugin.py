"""Fixtures that installing safeflink gives to pytest."""
