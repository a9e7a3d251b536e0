import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve
from torchmetrics.functional.classification import binary_sensitivity_at_specificity

from umg.errors import UmgError
from umg.metrics.rates import Ranking, Trials, mean_and_deviation
from umg.metrics.summary import APCERS, iso_rates

tied_scores = st.lists(st.integers(0, 20).map(lambda n: n / 20), min_size=1, max_size=60)


def test_rates_by_hand():
    trials = Trials(lives=[0.1, 0.2, 0.5, 0.7], spoofs=[0.3, 0.5, 0.6, 0.8, 0.9])
    assert (trials.ffr(0.5), trials.flr(0.5), trials.ace(0.5)) == (0.5, 0.2, 0.35)
    assert trials.accuracy(0.5) == pytest.approx(6 / 9)
    assert [trials.tdr_at_fdr(fdr) for fdr in (0.002, 0.25, 0.5, 1)] == [0.4, 0.6, 1, 1]
    assert trials.eer() == pytest.approx(1 / 3)
    assert (trials.resolves(0.25), trials.resolves(0.2)) == (True, False)


@given(tied_scores, tied_scores, st.sampled_from([0.002, 0.01, 0.125, 0.25]))
def test_agreement_with_scikit_learn_and_torchmetrics(lives, spoofs, fdr):
    trials, scores = Trials(lives, spoofs), np.array(lives + spoofs)
    truth = np.r_[np.zeros(len(lives), int), np.ones(len(spoofs), int)]
    fpr, tpr, _ = roc_curve(truth, scores, drop_intermediate=False)
    assert trials.auc() == pytest.approx(roc_auc_score(truth, scores))
    assert trials.ace(0.5) == pytest.approx(1 - balanced_accuracy_score(truth, scores >= 0.5))
    assert trials.tdr_at_fdr(fdr) == pytest.approx(tpr[fpr <= fdr].max())
    theirs, _ = binary_sensitivity_at_specificity(
        torch.tensor(scores), torch.tensor(truth), 1 - fdr
    )
    assert trials.tdr_at_fdr(fdr) == pytest.approx(float(theirs))
    threshold = trials.threshold_at_fdr(fdr)
    assert trials.ffr(threshold) <= fdr
    assert 1 - trials.flr(threshold) == pytest.approx(trials.tdr_at_fdr(fdr))


def test_scores_that_would_tie_in_float32_stay_apart():
    assert Trials([1 - 1e-10], [1 - 1e-12]).tdr_at_fdr(0.01) == 1


@pytest.mark.parametrize(("lives", "spoofs"), [([], [1]), ([0], []), ([0, np.nan], [1])])
def test_an_empty_class_or_nan_is_an_error(lives, spoofs):
    with pytest.raises(UmgError):
        Trials(lives, spoofs)


def test_table_iii_weighted_means():
    images = [1160, 882, 715, 481, 397, 295, 294, 285, 176, 137, 50, 40]
    without = [67.62, 94.77, 58.42, 55.44, 86.38, 88.22, 54.95, 97.48, 76.35, 95.83, 90, 95]
    with_umg = [98.64, 96.24, 72.36, 80.22, 98.97, 88.59, 97.96, 100, 89.72, 100, 100, 100]
    assert mean_and_deviation(without, images) == pytest.approx((75.24, 15.89), abs=0.005)
    assert mean_and_deviation(with_umg, images) == pytest.approx((91.78, 9.85), abs=0.005)


@given(tied_scores, tied_scores, st.randoms())
def test_a_resample_equals_its_scores_written_out(lives, spoofs, random):
    times = [np.array([1] + [random.randrange(4) for _ in x[1:]]) for x in (lives, spoofs)]
    for counts in times:
        random.shuffle(counts)
    quick = Trials(lives, spoofs).resampled(*times)
    plain = Trials(np.sort(lives).repeat(times[0]), np.sort(spoofs).repeat(times[1]))
    for rate in (lambda t: t.ace(0.5), lambda t: t.tdr_at_fdr(0.25), Trials.eer, Trials.auc):
        assert rate(quick) == pytest.approx(rate(plain))


@given(tied_scores, tied_scores)
def test_the_eer_lies_on_scikit_learns_roc(lives, spoofs):
    fpr, tpr, _ = roc_curve([0] * len(lives) + [1] * len(spoofs), lives + spoofs)
    after = np.flatnonzero(fpr + tpr >= 1)[0]
    share = (1 - fpr[after - 1] - tpr[after - 1]) / np.diff(fpr + tpr)[after - 1]
    expected = fpr[after - 1] + share * (fpr[after] - fpr[after - 1])
    assert Trials(lives, spoofs).eer() == pytest.approx(expected)


@given(tied_scores, tied_scores, tied_scores, st.sampled_from(list(APCERS)))
def test_no_species_exceeds_the_apcer_that_was_asked_for(lives, glue, wax, name):
    species = {"glue": np.array(glue), "wax": np.array(wax)}
    threshold = min(Trials(lives, x).threshold_at_flr(APCERS[name]) for x in species.values())
    rates = iso_rates(Ranking(lives, "live"), species, threshold)
    worst = max(np.mean(scores < threshold) for scores in species.values())
    assert rates["max_apcer"] == pytest.approx(worst) and worst <= APCERS[name]
    assert rates[name] == rates["bpcer"] == pytest.approx(np.mean(np.array(lives) >= threshold))
