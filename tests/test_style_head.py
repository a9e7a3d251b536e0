import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from umg.detectors import style_head
from umg.detectors.style_head import LOGITS_PER_UNIT, RIDGE, StyleHead


def fitted(rows, widths, groups):
    rng = np.random.default_rng(rows)
    is_spoof, groups = rng.random(rows) < 0.3, rng.integers(groups, size=rows)
    styles = rng.normal(is_spoof[:, None], 1, (rows, 2 * sum(widths))) * rng.uniform(1, 9)
    styles, head = torch.from_numpy(styles).float(), StyleHead(widths)
    return head, styles, is_spoof, groups, head.fit(styles, is_spoof, groups)


@pytest.mark.parametrize(
    ("rows", "widths", "groups"),
    [(40, [30, 20], 7), (150, [4, 3], 40), (150, [4, 3], 3)],
    ids=["wide", "tall", "groups taller than wide"],
)
def test_it_equals_scikit_learn_refitted_without_each_group(rows, widths, groups, monkeypatch):
    monkeypatch.setattr(style_head, "CHUNK", 32)
    head, styles, is_spoof, groups, left_out = fitted(rows, widths, groups)
    features, targets = head._features(styles).double().numpy(), np.where(is_spoof, 0, -2)
    balance = 0.5 / np.where(is_spoof, is_spoof.mean(), 1 - is_spoof.mean())

    def theirs(known, asked):
        ridge = Ridge(RIDGE, fit_intercept=False).fit(
            features[known], targets[known], balance[known]
        )
        return LOGITS_PER_UNIT * (1 + ridge.predict(features[asked]))

    assert head(styles).detach().numpy() == pytest.approx(theirs(..., ...), abs=1e-3)
    for own in (groups == group for group in set(groups)):
        assert left_out[own] == pytest.approx(theirs(~own, own), abs=1e-3)


def test_what_is_far_from_all_training_data_is_a_spoof_in_every_direction():
    head, styles, is_spoof, *_ = fitted(60, [20], 9)
    towards_live = styles[~is_spoof].mean(0) - styles[is_spoof].mean(0)
    anywhere = torch.randn(50, 40, generator=torch.manual_seed(0)) * styles.std()
    far = styles.mean(0) + 20 * torch.cat([towards_live[None], anywhere])
    assert head(styles[~is_spoof]).mean() < -2
    assert head(far).detach().numpy() == pytest.approx(LOGITS_PER_UNIT, abs=0.01)


def test_a_constant_layer_is_harmless():
    styles = torch.cat([torch.arange(20.0).repeat(2, 1).T, torch.ones(20, 4)], 1)
    left_out = StyleHead([1, 2]).fit(styles, np.arange(20) >= 10, np.arange(20) % 5)
    assert ((left_out > 0) == (np.arange(20) >= 10)).mean() >= 0.9
