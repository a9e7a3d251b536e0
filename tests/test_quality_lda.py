from itertools import combinations

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from umg.detectors.quality.lda import Development, spoofness


def classes(lives, spoofs, features, seed=0):
    rng = np.random.default_rng(seed)
    is_spoof = rng.permutation(np.arange(lives + spoofs) >= lives)
    mixed = rng.normal(size=(len(is_spoof), features)) @ rng.normal(size=(features, features))
    return (mixed + is_spoof[:, None]) * 10.0 ** rng.integers(-2, 3, features) + 100, is_spoof


def refitted(features, is_spoof, groups=None):
    """Scikit-learn's log-odds of each sample, from an LDA of the other groups."""
    groups, log_odds = (
        np.arange(len(features)) if groups is None else groups,
        np.empty(len(features)),
    )
    for left_out in (groups == group for group in set(groups)):
        lda = LinearDiscriminantAnalysis(priors=[0.5, 0.5])
        lda.fit(features[~left_out], is_spoof[~left_out])
        log_odds[left_out] = lda.decision_function(features[left_out])
    return log_odds


def by_image(features, is_spoof):
    return Development(features, is_spoof, np.arange(len(features)))


def assert_same_odds(ours, theirs, count):
    # Versions of scikit-learn divide the scatter by n - 2, as we do, or by n.
    assert any(np.allclose(ours, theirs * f, 1e-4, 1e-4) for f in (1, (count - 2) / count))


@pytest.mark.parametrize(("lives", "spoofs", "each"), [(12, 12, 1), (19, 6, 1), (21, 11, 4)])
def test_the_search_equals_scikit_learn_refitted_per_finger(lives, spoofs, each):
    features, is_spoof = classes(lives, spoofs, 4)
    fingers = np.arange(len(features)) // each
    development = Development(features, is_spoof, fingers)
    trials = development.search()
    assert {t.subset for t in trials} == {
        s for n in range(4) for s in combinations(range(4), n + 1)
    }
    for trial in trials:
        expected = refitted(features[:, trial.subset], is_spoof, fingers)
        assert_same_odds(development.leave_one_out(trial.subset), expected, len(features) - each)
        ace = (np.mean(expected[is_spoof] < 0) + np.mean(expected[~is_spoof] >= 0)) / 2
        assert trial.ace == pytest.approx(ace)
    assert trials[0].ace == min(trial.ace for trial in trials)


def test_all_ten_features_equal_scikit_learn():
    features, is_spoof = classes(40, 25, 10)
    development, everything = by_image(features, is_spoof), tuple(range(10))
    assert len(development.search()) == 1023
    assert_same_odds(development.leave_one_out(everything), refitted(features, is_spoof), 64)
    lda = LinearDiscriminantAnalysis(priors=[0.5, 0.5]).fit(features, is_spoof)
    ours = development.fit(everything).contributions(features).sum(axis=1)
    assert_same_odds(ours, lda.decision_function(features), 65)


def test_constant_and_collinear_features_change_nothing():
    features, is_spoof = classes(20, 15, 2)
    extras = [np.zeros(35), np.full(35, 0.1), features[:, 0], features @ [2, -3]]
    development = by_image(np.column_stack([features, *extras]), is_spoof)
    expected = development.leave_one_out((0, 1))
    assert development.leave_one_out(tuple(range(6))) == pytest.approx(expected, abs=1e-4)
    assert development.trial((2, 3)).ace == 0.5
    assert not {2, 3} & set(development.search()[0].subset)


def test_a_feature_that_varies_in_one_sample_says_nothing_about_that_sample():
    features, is_spoof = classes(20, 15, 2)
    development = by_image(np.column_stack([features, np.eye(35)[0]]), is_spoof)
    with_it, without = (development.leave_one_out(subset)[0] for subset in ((0, 1, 2), (0, 1)))
    assert with_it == pytest.approx(without, abs=1e-3)


def test_a_feature_that_is_constant_within_each_class_wins_alone():
    features, is_spoof = classes(10, 10, 3)
    best = by_image(np.column_stack([features, is_spoof]), is_spoof).search()[0]
    assert (best.subset, best.ace) == ((3,), 0)


def test_fewer_samples_than_features():
    features, is_spoof = classes(2, 2, 10)
    development = by_image(features, is_spoof)
    assert np.isfinite(development.fit(development.search()[-1].subset).weights).all()


def test_fingers_that_say_nothing_of_their_class_are_not_learnt_by_heart():
    rng, fingers = np.random.default_rng(0), np.arange(100) // 10
    features = rng.normal(size=(10, 10))[fingers] + rng.normal(0, 0.05, (100, 10))
    everything, is_spoof = tuple(range(10)), fingers % 2 == 1
    assert by_image(features, is_spoof).trial(everything).ace < 0.1
    assert Development(features, is_spoof, fingers).trial(everything).ace > 0.3


def test_spoofness_keeps_the_decision_and_the_order():
    scores = spoofness(np.array([-1e9, -1e8, -1e-6, 0, 1e-6, 50, 51, 1e8, 1e9]))
    assert scores[3] == 0.5
    assert (np.diff(np.r_[0, scores, 1]) > 0).all()
