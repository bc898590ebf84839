"""What the parts of this benchmark share."""
import json
import os
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def predict(*arguments: object, split: str = "auto", memory: str = "") -> list[Any]:
    """The points that mekc-predict finds."""
    output = subprocess.check_output(
        [ROOT / "build/bin/mekc-predict", "--json", *map(str, arguments)],
        env={**os.environ, "MESPLIT": split, "MEMEMORY": memory}, timeout=120)
    return list(json.loads(output)["points"])


def show(what: str, figure: str, target: str = "", is_met: bool = True) -> None:
    verdict = f"{'met' if is_met else 'MISSED'}: {target}" if target else ""
    print(f"  {what:58}{figure:>12}  {verdict}".rstrip(), flush=True)
