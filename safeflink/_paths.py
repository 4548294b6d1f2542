"""Folders as Flink and Hadoop want them named."""

import os
import re


def folder_uri(folder: str | os.PathLike[str]) -> str:
    """A URI as it is, and a local path made absolute but not percent-encoded."""
    text = os.fspath(folder)
    if re.match(r"[a-zA-Z][\w+.-]*:/", text):
        return text
    return f"file://{os.path.abspath(os.path.expanduser(text))}"
