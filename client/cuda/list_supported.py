"""Lists the functions that the drop-in libraries really have. Those that they refuse are weak.

Usage: list_supported.py OUT_FILE NM LIBRARY...
"""

import re
import subprocess
import sys
from pathlib import Path


def main(out: Path, nm: str, libraries: list[str]) -> None:
    text = "# The CUDA functions that the drop-in supports\n\nSee [drop-in.md](drop-in.md).\n"
    for library in libraries:
        symbols = subprocess.check_output([nm, "-D", "--defined-only", library], text=True)
        names = set(
            re.findall(r" T (?!\w*Telekern)(cu[a-zA-Z0-9]+)(?:_v\d+)?(?:@|$)", symbols, re.M)
        )
        text += f"\n## {Path(library).name}\n\n" + "".join(f"- `{n}`\n" for n in sorted(names))
    out.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
