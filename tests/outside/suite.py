"""What run.py needs to know of a package. Each NAME_suite.py has a dict SUITES of these."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import check_call, check_output

HERE = Path(__file__).resolve().parent


def create_venv(folder: Path) -> None:
    check_call([sys.executable, "-m", "venv", "--clear", folder])


@dataclass(frozen=True)
class Suite:
    # For pip, as the package's users would write them. pytest is added.
    requirements: Sequence[str]
    # Given the environment's Python, the files for pytest, by names for the command line.
    parts: Callable[[Path], Mapping[str, Path]]
    # What the drop-in leaves out, and a pattern for a test's name or failure that shows it.
    out_of_scope: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    pytest_options: Sequence[str] = ()
    # Makes the environment, with a Python and pip.
    create: Callable[[Path], None] = create_venv
    # Given the environment's Python, installs what pip cannot.
    install_more: Callable[[Path], None] = lambda python: None
    # More than one saves time where the package is slow to import.
    parts_per_process: int = 1


def package_folder(python: Path, package: str) -> Path:
    """Found without importing it."""
    script = (
        f"import importlib.util as u; print(*u.find_spec({package!r}).submodule_search_locations)"
    )
    return Path(check_output([python, "-c", script], text=True).removesuffix("\n"))


def files_in(folder: Path, pattern: str = "test_*.py") -> dict[str, Path]:
    paths = sorted(folder.rglob(pattern))
    return {str(path.relative_to(folder).with_suffix("")): path for path in paths}
