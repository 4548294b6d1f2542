"""The job on a local MongoDB and a temporary folder: ``python demo.py``."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import job
from hudi import HudiTable
from pyflink.datastream import StreamExecutionEnvironment
from pymongo import MongoClient

from safeflink import HudiSink, production_defaults
from safeflink.testing import service

ACTS = ["the snapshot", "an update and an insert", "a replacement and a delete"]


def play(uri: str, database: str, act: int) -> dict[str, Any]:
    """Make one act's changes to the collection, and give what it then holds."""
    with MongoClient(uri) as client:
        products = client[database].products
        if act == 0:
            products.insert_many(
                [{"_id": name, "price": 2.5, "stock": 10} for name in ("tea", "rice", "salt")]
            )
        elif act == 1:
            products.update_one({"_id": "tea"}, {"$inc": {"stock": -3}})
            products.insert_one({"_id": "oil, olive", "price": 9.0, "stock": 4})
        else:
            products.replace_one({"_id": "rice"}, {"price": 1.75, "stock": 99})
            products.delete_one({"_id": "salt"})
        return {product.pop("_id"): product for product in products.find()}


def read_copy(path: Path) -> dict[str, Any]:
    """The table's rows by key, through Apache Hudi's own Python reader."""
    complete = [commit.read_text().endswith("\n}") for commit in path.glob(".hoodie/*.deltacommit")]
    if not complete or not all(complete):  # no commit yet, or one that is being written
        return {}
    rows = [row for batch in HudiTable(str(path)).read() for row in batch.to_pylist()]
    return {HudiSink.decode_key(row["_key"]): {"price": row["price"], "stock": row["stock"]} for row in rows}


def wait_for(documents: dict[str, Any], copy: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The copy, once it holds exactly these documents."""
    deadline = time.monotonic() + 120
    while (found := copy()) != documents:
        if time.monotonic() > deadline:
            raise TimeoutError(f"The copy holds {found}, not {documents}.")
        time.sleep(0.5)
    return found


def main() -> None:
    """Run the job while the source changes, and print the copy after each act."""
    with service("mongodb") as mongodb, tempfile.TemporaryDirectory() as scratch:
        folder, name = Path(scratch), f"demo_{time.time_ns()}"
        documents = play(mongodb.url, name, 0)
        env = StreamExecutionEnvironment.get_execution_environment()
        env.set_parallelism(2)
        production_defaults(env, checkpoint_seconds=2, checkpoint_dir=folder / "checkpoints")
        job.build(env, mongodb.url, name, "products", str(folder / "table"), folder / "dead-letters.jsonl")
        running = env.execute_async("mongo-to-hudi")
        try:
            for act, title in enumerate(ACTS):
                documents = play(mongodb.url, name, act) if act else documents
                copy = wait_for(documents, lambda: read_copy(folder / "table"))
                print(f"The Hudi table after {title}:")
                for key, document in sorted(copy.items()):
                    print(f"  {key}: {document}")
        finally:
            running.cancel().result()


if __name__ == "__main__":
    main()
