"""A file of results has a line of JSON for each event, and several processes append to it."""

import json
from pathlib import Path


def append_result(path: Path, test: str, outcome: str, detail: str = "") -> None:
    with path.open("ab", buffering=0) as out:
        line = json.dumps({"test": test, "outcome": outcome, "detail": detail})
        out.write(f"{line}\n".encode())


def read_results(path: Path) -> dict[str, dict[str, str]]:
    """The last line of each test."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {row["test"]: row for row in map(json.loads, lines)}
