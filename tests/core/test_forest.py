import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from anomaly_cli.core.tabular.labels.forest import TREES, grow


def grown(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(3000, 6))
    labels = (rows[:, 0] * rows[:, 1] + random.normal(0, 0.3, 3000)) > 1.2
    return grow(rows[:1000], labels[:1000], np.ones((1000, TREES), bool), random), rows, labels


@pytest.mark.parametrize("seed", range(3))
def test_it_ranks_as_well_as_scikit_learn(seed):
    forest, rows, labels = grown(seed)
    peer = ExtraTreesClassifier(random_state=seed).fit(rows[:1000], labels[:1000])
    ours, theirs = forest.votes(rows[1000:]).mean(axis=1), peer.predict_proba(rows[1000:])[:, 1]
    assert roc_auc_score(labels[1000:], ours) > roc_auc_score(labels[1000:], theirs) - 0.005


def test_votes_are_those_of_a_plain_walk_and_contributions_add_up_to_them():
    forest, rows, labels = grown(0)
    votes = forest.votes(rows)
    for row, tree in np.random.default_rng(0).integers([3000, TREES], size=(200, 2)):
        node = tree
        while forest.child[node]:
            node = forest.child[node] + (rows[row, forest.input[node]] > forest.cut[node])
        assert votes[row, tree] == forest.vote[node]
    parts = forest.contributions(rows)
    assert parts.sum(axis=1) == pytest.approx(votes.mean(axis=1) - forest.vote[:TREES].mean())
    assert set(np.argsort(parts[labels].mean(axis=0))[-2:]) == {0, 1}
