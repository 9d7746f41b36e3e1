"""The user's own folders."""

from pathlib import Path

import platformdirs


def default_folder() -> Path:
    """The cache."""
    return platformdirs.user_cache_path("lipnet-visemes")


def state_folder() -> Path:
    """For what is known only of this machine, and is no part of a run."""
    return platformdirs.user_state_path("lipnet-visemes")
