"""Writes a weak definition of each of NVML's functions, which a real one replaces.

Usage: refusals.py NVML_H OUT_FILE
"""

import re
import sys
from pathlib import Path

PREAMBLE = """\
int tk_nvml_unsupported(void);
#define REFUSED(name) \\
    int name(void); \\
    __attribute__((weak, visibility("default"))) int name(void) { return tk_nvml_unsupported(); }

"""


def main(header: Path, out: Path) -> None:
    text = header.read_text(errors="replace")
    names = set(re.findall(r"nvmlReturn_t\s+DECLDIR\s+(nvml\w+)\s*\(", text))
    out.write_text(PREAMBLE + "".join(f"REFUSED({name})\n" for name in sorted(names)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
