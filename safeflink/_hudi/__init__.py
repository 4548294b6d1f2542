"""A sink for Apache Hudi, on Hudi's own Flink writer."""

from safeflink._hudi._sink import HudiSink

__all__ = ["HudiSink"]
