"""Runs every benchmark, each in a process of its own. Leave the machine otherwise idle."""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    for script in sorted(Path(__file__).parent.glob("*.py")):
        if script.stem not in ("run", "measuring", "parallel_forms", "workloads"):
            print(f"\n== {script.stem}", flush=True)
            subprocess.run([sys.executable, script], check=True)
