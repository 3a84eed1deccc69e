"""Writes the example of the current state format: `PYTHONPATH=tests python tests/states/make.py`."""

import os
import tempfile
from pathlib import Path

from fleets import fleet, text, unsettled
from support import write

from anomaly_cli import cli
from anomaly_cli.storage.state_file import ARCHIVE

model, state = (
    Path(__file__).resolve().with_name(f"format-{ARCHIVE.version}.{end}") for end in ("npz", "state")
)
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    assert cli.run(["fit", "-q", write("train.csv", text(fleet(0, 1000))), "-o", str(model)]) == 0
    assert cli.run(["watch", "-q", str(model), write("x.csv", text(unsettled(1305))), "--state", "s"]) == 0
    state.write_bytes(Path("s").read_bytes())
