import csv
import io
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
MODELS = ["gaussian", "multivariate", "svdd"]
every_model = pytest.mark.parametrize("kind", MODELS)


@dataclass
class Result:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def jsonl(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.split("\n") if line]

    def rows(self, delimiter=","):
        return list(csv.DictReader(io.StringIO(self.out, newline=""), delimiter=delimiter))

    @property
    def scores(self):
        return np.array([float(row["anomaly_score"] or "nan") for row in self.rows()])

    @property
    def flags(self):
        return np.array([row["is_anomaly"] == "1" for row in self.rows()])


def shell(line, **settings):
    return subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, timeout=60, **settings
    )


def write(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def write_csv(name, values, **more):
    """The columns of `values` are called a, b, c…, and NaN is written as an empty cell."""
    values = np.asarray(values, float)
    names = [ascii_lowercase[at % 26] * (1 + at // 26) for at in range(values.shape[1])]
    with open(name, "w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*names, *more])
        for at, row in enumerate(values.tolist()):
            writer.writerow(
                ["" if cell != cell else cell for cell in row] + [each[at] for each in more.values()]
            )
    return name


def correlated(random, rows, columns, correlation=0.9):
    shared = random.normal(size=(rows, 1))
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * random.normal(size=(rows, columns))


def scattered(random, rows, columns, near, far):
    directions = random.normal(size=(rows, columns))
    return directions / np.linalg.norm(directions, axis=1)[:, None] * random.uniform(near, far, (rows, 1))


def fit_and_score(anomaly, train, test, options="", scoring=""):
    anomaly(f"fit {write_csv('train.csv', train)} -o m.npz {options}")
    return anomaly(f"score m.npz {write_csv('test.csv', test, note=['x'] * len(test))} {scoring}")
