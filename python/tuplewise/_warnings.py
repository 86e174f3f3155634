"""What the command says in a note."""

import traceback
import warnings
from pathlib import Path


def warn(message: str) -> None:
    """Warn at the line that called the package."""
    frames = reversed(traceback.extract_stack())
    are_ours = [Path(frame.filename).parent == Path(__file__).parent for frame in frames]
    warnings.warn(message, stacklevel=[*are_ours, False].index(False) + 1)
