"""What deployment needs from PyFlink's private parts."""

from typing import Any

from pyflink.util.java_utils import get_j_env_configuration


def settings_of(env: Any) -> dict[str, str]:
    """Every key that is set on a ``StreamExecutionEnvironment``, for which PyFlink has no getter."""
    return dict(get_j_env_configuration(env._j_stream_execution_environment).toMap())
