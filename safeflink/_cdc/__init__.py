"""Change data capture: Flink CDC's incremental sources as streams of `Change`."""

from safeflink._cdc._mongo import mongo_cdc
from safeflink._cdc._mysql import mysql_cdc

__all__ = ["mongo_cdc", "mysql_cdc"]
