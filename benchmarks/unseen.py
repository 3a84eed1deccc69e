"""Write labelled series that played no part in choosing the detector's constants.

Usage: python benchmarks/unseen.py FOLDER

They come from GutenTAG (Wenig, Schmidl and Papenbrock, 2022): each of six shapes, with each kind of fault
that it can have, at two levels of noise. `series.py` reads the folder. Never choose a constant on these.
"""

import os
import sys
from itertools import product
from pathlib import Path

import pandas as pd
from gutenTAG import GutenTAG, TrainingType
from gutenTAG.utils.compatibility import Compatibility

ROWS = 10_000  # to learn from, and as many again to test on
FAULT_ROWS = 80
NOISES = (0.03, 0.15)  # beside an amplitude of 1
SHAPES = {
    "sine": {"frequency": 1.3},  # cycles in 100 rows
    "square": {"frequency": 0.8},
    "sawtooth": {"frequency": 2.7},
    "ecg": {"frequency": 4},
    "random-walk": {},
    "cylinder-bell-funnel": {"avg-pattern-length": 30},
}
FAULTS = {
    "amplitude": {"amplitude_factor": 2},
    "extremum": {"min": False, "local": False},
    "frequency": {"frequency_factor": 2},
    "mean": {"offset": 0.5},
    "pattern": {"sinusoid_k": 10, "cbf_pattern_factor": 2, "square_duty": 0.8, "sawtooth_width": 0.5},
    "pattern-shift": {"shift_by": 10, "transition_window": 20},
    "platform": {"value": 0},
    "variance": {"variance": 0.4},
}


def recipe(shape, fault, noise):
    """With the fault near the start, in the middle and near the end of the test rows."""
    rows = 1 if fault == "extremum" else FAULT_ROWS
    return {
        "name": f"{fault}-{noise}",
        "length": ROWS,
        "semi-supervised": True,
        "base-oscillations": [{"kind": shape, "variance": noise, **SHAPES[shape]}],
        "anomalies": [
            {"position": position, "length": rows, "kinds": [{"kind": fault, **FAULTS[fault]}]}
            for position in ("beginning", "middle", "end")
        ],
    }


def write(folder, shape, fault, noise):
    """A row a minute. The test rows begin a week after the others end, since the two do not join up."""
    generator = GutenTAG(seed=2).load_config_dict({"timeseries": [recipe(shape, fault, noise)]})
    for part in generator.generate(return_timeseries=True):
        is_test = part.training_type == TrainingType.TEST
        times = pd.date_range("2026-01-19" if is_test else "2026-01-05", periods=ROWS, freq="min")
        table = pd.DataFrame({"timestamp": times, "value": part.timeseries["value-0"].to_numpy()})
        if is_test:
            table["label"] = part.timeseries["is_anomaly"].to_numpy()
        path = folder / shape / f"{part.name}.{'test' if is_test else 'train'}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    os.chdir("/")  # inside a repository, GutenTAG fails unless git is recent
    for shape, fault, noise in product(SHAPES, FAULTS, NOISES):
        if Compatibility.check(fault, shape):
            write(folder, shape, fault, noise)
