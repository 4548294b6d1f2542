"""Sinks that write in batches and lose nothing."""

from safeflink._sinks.base import dead_letter

__all__ = ["dead_letter"]
