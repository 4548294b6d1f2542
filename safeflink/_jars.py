"""The one table from a Flink line to its connector jars."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from safeflink._errors import SafeflinkError
from safeflink._maven import Artifact, fetch

CONNECTORS: dict[str, dict[str, list[Artifact]]] = {
    "2.2": {
        "kafka": [
            Artifact(
                "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2",
                "5605c691d11a501382c383fecba37a7a552467da5ab7ba904ef5d6f3d62c5616",
            )
        ],
    },
    "1.20": {
        "kafka": [
            Artifact(
                "org.apache.flink:flink-sql-connector-kafka:3.2.0-1.19",
                "c3eda3cd295c1cdfb1dcbae4e0fd318d82e2dd6f073328e30cd79f1d9a990775",
            )
        ],
    },
}


def flink_line() -> str:
    """The installed PyFlink's major and minor version, such as ``"2.2"``."""
    return ".".join(version("apache-flink").split(".")[:2])


def connector_jars(name: str) -> list[Path]:
    """The verified jars of one connector for the installed Flink, fetched on first use."""
    line = flink_line()
    lines = [each for each, connectors in CONNECTORS.items() if name in connectors]
    if not lines:
        known = sorted({each for connectors in CONNECTORS.values() for each in connectors})
        raise SafeflinkError(f"There is no connector {name!r}: choose from {', '.join(known)}.")
    if line not in lines:
        raise SafeflinkError(
            f"The {name} connector has no jars for Flink {line}: install 'apache-flink=={lines[0]}.*'."
        )
    return [fetch(artifact) for artifact in CONNECTORS[line][name]]


def add_connectors(env: Any, *names: str) -> None:
    """Add the jars of the named connectors, such as ``"kafka"``, to a ``StreamExecutionEnvironment``.

    The jars match the installed Flink. They come through your own Maven settings, or from the folder
    ``$SAFEFLINK_JARS``, and are checked against a pinned SHA-256.
    """
    jars = dict.fromkeys(jar.as_uri() for name in names for jar in connector_jars(name))
    if jars:
        env.add_jars(*jars)
