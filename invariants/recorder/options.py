"""Read what `watch` asks of the recorder, at once, since the script may change its environment."""

import json
import os
from typing import Any

from ..trace import layout

LAUNCH = os.environ.get(layout.LAUNCH, "")
_given = json.loads(bytes.fromhex(os.environ.get(layout.OPTIONS, "")) or "{}")
MOST_BATCHES: int = _given.get("batches") or 0
MOST_EPOCHS: int = _given.get("epochs") or 0
WANTS_WHOLE_ITEMS: bool = _given.get("whole_items", False)  # to compare with a trace of format 1
ROOT: str = _given.get("root") or os.getcwd()  # files are named from here
# For each file, line or feed that promises something which the recorder needs.
PROMISES: list[dict[str, Any]] = _given.get("promises", [])
