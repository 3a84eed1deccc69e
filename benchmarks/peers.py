"""What people would write instead, and checks that both sides gave the same answers.

Usage: python benchmarks/peers.py FUNCTION ARGUMENT...

Each function imports only what it needs, as a script of its own would.
"""

import json
import pickle
import sys
from pathlib import Path


def fit(kind, table, nu=None, gamma=None):
    import numpy as np
    import pandas as pd

    rows = pd.read_csv(table).to_numpy()
    if kind == "forest":
        from sklearn.ensemble import IsolationForest

        model = IsolationForest(random_state=0, n_jobs=-1).fit(rows)
        threshold = -model.offset_
    elif kind == "svm":
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from sklearn.svm import OneClassSVM

        # With very few support vectors, the default tolerance stops short of the optimum.
        svm = OneClassSVM(nu=float(nu), gamma=float(gamma), tol=min(1e-3, 1e-5 * float(nu) * len(rows)))
        model = make_pipeline(StandardScaler(), svm).fit(rows)
        threshold = -np.log(model[-1].offset_[0] / model[-1].dual_coef_.sum())
    else:
        if kind == "gaussian":
            from sklearn.preprocessing import StandardScaler

            model = StandardScaler().fit(rows)
        else:
            from sklearn.covariance import EmpiricalCovariance

            model = EmpiricalCovariance().fit(rows)
            np.savez("peer.npz", mean=model.location_, covariance=model.covariance_)
        threshold = np.quantile(scores_of(kind, model, rows), 0.99)
    Path("peer.pickle").write_bytes(pickle.dumps((kind, model, threshold)))


def scores_of(kind, model, rows):
    import numpy as np

    if kind == "forest":
        return -model.score_samples(rows)
    if kind == "svm":
        return -np.log(model.score_samples(rows) / model[-1].dual_coef_.sum())
    if kind == "gaussian":
        return ((model.transform(rows) ** 2).sum(axis=1) + np.log(2 * np.pi * model.var_).sum()) / 2
    centred = rows - model.location_  # quicker than model.mahalanobis
    return (
        ((centred @ model.precision_) * centred).sum(axis=1)
        + np.linalg.slogdet(2 * np.pi * model.covariance_)[1]
    ) / 2


def scored(table):
    import pandas as pd

    kind, model, threshold = pickle.loads(Path("peer.pickle").read_bytes())
    frame = pd.read_csv(table)
    return frame, scores_of(kind, model, frame.filter(regex=r"^m\d").to_numpy()), threshold


def score(table):
    frame, scores, threshold = scored(table)
    frame.assign(anomaly_score=scores, is_anomaly=(scores > threshold).astype(int)).to_csv(
        sys.stdout, index=False
    )


def score_with_polars(table):
    import numpy as np
    import polars as pl

    model, frame = np.load("peer.npz"), pl.read_csv(table)
    whitened = (frame.to_numpy() - model["mean"]) @ np.linalg.inv(np.linalg.cholesky(model["covariance"])).T
    scores = (
        np.einsum("ij,ij->i", whitened, whitened) + np.linalg.slogdet(2 * np.pi * model["covariance"])[1]
    ) / 2
    frame.with_columns(anomaly_score=scores, is_anomaly=(scores > 60).astype(np.int8)).write_csv(
        sys.stdout.buffer
    )


def seasonal(table):
    import pandas as pd

    frame = pd.read_csv(table)
    times = pd.to_datetime(frame["timestamp"])
    return frame, [frame["host"], (times.dt.hour * 60 + times.dt.minute).rename("minute")]


def residuals(frame, keys, medians):
    """What is left by a median for each host and time of day, and by a moving average."""
    import pandas as pd

    left = frame[medians.columns] - medians.reindex(pd.MultiIndex.from_arrays(keys)).to_numpy()
    return left - left.groupby(frame["host"]).transform(lambda part: part.rolling(1440, min_periods=1).mean())


def fit_series(table):
    frame, keys = seasonal(table)
    medians = frame.filter(regex=r"^m\d").groupby(keys).median()
    deviations = residuals(frame, keys, medians).groupby(frame["host"]).std()
    Path("peer.pickle").write_bytes(pickle.dumps((medians, deviations)))


def score_series(table):
    (medians, deviations), (frame, keys) = pickle.loads(Path("peer.pickle").read_bytes()), seasonal(table)
    write_z_scores(
        frame, (residuals(frame, keys, medians) / deviations.loc[frame["host"]].to_numpy()).abs().max(axis=1)
    )


def write_z_scores(frame, scores):
    frame.assign(anomaly_score=scores, is_anomaly=(scores > 3).astype(int)).to_csv(sys.stdout, index=False)


def stl(table):
    import pandas as pd
    from statsmodels.tsa.seasonal import STL

    frame = pd.read_csv(table)
    # The jumps are those that the method's authors advise; without them it takes minutes.
    left = STL(frame["m0"].to_numpy(), period=1440, trend_jump=275, low_pass_jump=144).fit().resid
    write_z_scores(frame, abs(left / left.std()))


def holt_winters(table):
    import numpy as np
    import pandas as pd
    from river.time_series import HoltWinters

    frame, model = pd.read_csv(table), HoltWinters(alpha=0.1, beta=0.001, gamma=0.2, seasonality=1440)
    left = np.zeros(len(frame))
    for at, value in enumerate(frame["m0"].tolist()):
        left[at] = value - model.forecast(1)[0] if at > 1440 else 0
        model.learn_one(value)
    write_z_scores(frame, abs(left / left.std()))


def prophet_forecast(history, days):
    """With the holidays of the US, and in proportion to the level."""
    import logging

    from prophet import Prophet

    logging.disable(logging.WARNING)
    model = Prophet(seasonality_mode="multiplicative", uncertainty_samples=0)
    if len(history) > 365:  # days, not months
        model.add_country_holidays("US")
    return model.fit(history).predict(days)["yhat"].to_numpy()


def prophet(table):
    import pandas as pd

    frame = pd.read_csv(table)
    left = pd.Series(0.0, frame.index)
    for _, shop in frame.rename(columns={"date": "ds", "sales": "y"}).groupby("shop"):
        errors = shop["y"] - prophet_forecast(shop, shop[["ds"]])
        left[shop.index] = errors / errors.std()
    write_z_scores(frame, left.abs())


def resample(table):
    import pandas as pd

    frame = pd.read_csv(table, parse_dates=["timestamp"])
    minutes = frame.assign(failed=frame["status"] >= 500).resample("1min", on="timestamp")
    measures = {
        "count": minutes.size(),
        "share(status>=500)": minutes["failed"].mean(),
        "p95(seconds)": minutes["seconds"].quantile(0.95),
    }
    pd.DataFrame(measures).to_csv(sys.stdout)


def same_buckets():
    import numpy as np
    import pandas as pd

    ours, theirs = (pd.read_csv(name) for name in ("ours.out", "peer.out"))
    exact = ["count", "share(status>=500)"]
    np.testing.assert_allclose(ours[exact], theirs[exact], rtol=1e-3)
    assert (ours["p95(seconds)"] / theirs["p95(seconds)"] - 1).abs().median() < 0.02


def nothing():
    """The two sides have different inputs."""


def nothing_to_report():
    assert not Path("ours.out").read_text()


def evaluate(table):
    from sklearn import metrics

    frame, scores, threshold = scored(table)
    labels = frame["label"].to_numpy()
    found = {
        "matrix": metrics.confusion_matrix(labels, scores > threshold).tolist(),
        "roc_auc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
    }
    print(json.dumps(found))


def tune(table):
    from sklearn.metrics import precision_recall_curve

    frame, scores, _ = scored(table)
    precision, recall, _ = precision_recall_curve(frame["label"].to_numpy(), scores)
    print(json.dumps({"f1": (2 * precision * recall / (precision + recall + 1e-300)).max()}))


def same_scores(tolerance="1e-9"):
    import numpy as np
    import polars as pl

    ours, theirs = (pl.read_csv(name)["anomaly_score"].to_numpy() for name in ("ours.out", "peer.out"))
    np.testing.assert_allclose(ours, theirs, rtol=float(tolerance))


def same_rows():
    """Different detectors score differently, but must write the same table."""
    import polars as pl

    ours, theirs = (
        pl.read_csv(name).drop("anomaly_score", "is_anomaly") for name in ("ours.out", "peer.out")
    )
    assert ours.equals(theirs)


def same_figures():
    import numpy as np

    ours, theirs = (json.loads(Path(name).read_text()) for name in ("ours.out", "peer.out"))
    for key in set(theirs) - {"matrix"}:
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-9)


def same_model():
    import numpy as np

    ours = json.loads(Path("ours.out").read_text())
    kind, model, threshold = pickle.loads(Path("peer.pickle").read_bytes())
    if kind == "svm":
        svm, total = model[-1], model[-1].dual_coef_.sum()
        objective = svm.dual_coef_[0] @ svm.score_samples(svm.support_vectors_) / total**2 - 1
        np.testing.assert_allclose(ours["dual_objective"], objective, rtol=1e-6)
    else:
        np.testing.assert_allclose(
            ours["mean"], model.mean_ if kind == "gaussian" else model.location_, rtol=1e-9
        )
        np.testing.assert_allclose(ours["threshold"], threshold, rtol=0.02)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
