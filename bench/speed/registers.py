"""Summarises ptxas's report on the CUDA kernels. It needs no GPU.

make registers
"""

import argparse
import re
import subprocess
import sys

from kernel_names import kind_of

ENTRY = re.compile(
    r"Compiling entry function '(\w+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores, "
    r"(\d+) bytes spill loads.*?Used (\d+) registers",
    re.DOTALL,
)


def main() -> None:
    entries = ENTRY.findall(sys.stdin.read())
    mangled = "\n".join(entry[0] for entry in entries)
    names = subprocess.check_output(["c++filt", "--no-recurse-limit"], input=mangled, text=True)
    worst: dict[tuple[str, str], tuple[int, ...]] = {}
    for name, (entry, stack, stores, loads, registers) in zip(
        names.splitlines(), entries, strict=True
    ):
        key = (kind_of(entry), "float32" if "float" in name else "float64")
        usage = (int(registers), int(stack), int(stores) + int(loads))
        worst[key] = tuple(map(max, usage, worst.get(key, usage)))
    print(f"{len(entries)} kernels; the worst of each kind")
    print(f"{'':58}{'registers':>10}{'stack bytes':>13}{'spilled bytes':>15}")
    for key, (registers, stack, spilled) in sorted(worst.items()):
        print(f"{', '.join(key):58}{registers:10}{stack:13}{spilled:15}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.parse_args()
    main()
