"""The orders example's modules, without putting its ``job`` in the way of other examples' tests."""

import importlib.util
import json
import sys
from datetime import datetime, timezone

from tests.conftest import ROOT

FOLDER = ROOT / "examples" / "orders"


def load(name, *, register=True):
    spec = importlib.util.spec_from_file_location(name, FOLDER / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    if register:
        sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


orders, sample = load("orders"), load("sample")


def event(kind, **fields):
    return json.dumps({"type": kind, "placed_at": datetime.now(timezone.utc).isoformat(), **fields}).encode()
