import dataclasses

import numpy as np
import pytest
import torch

from harness.samples import planted, rough
from tests.training import test_auxiliary as priced
from tests.training.test_fit import ALONE, fitted, same_weights, source_of
from transalpha.training.learner import Learner
from transalpha.training.train import build_network


def test_streaming_gives_the_weights_of_keeping_the_dataset_on_the_device(tmp_path, monkeypatch):
    source = source_of(tmp_path, rough(planted()[0]), epochs=1)
    kept = fitted(source)
    monkeypatch.setattr("transalpha.training.devices.HOST_BYTES", 0)
    assert not Learner(build_network(source), source, ALONE).objective.batches.resident
    assert same_weights(kept, fitted(source))


def test_no_tradable_label_reaches_into_validation(tmp_path):
    source = priced.source_of(tmp_path / "original")
    later = np.ones_like(priced.BARS.fields["amount"])
    later[source.periods.valid.start :] += np.random.default_rng(0).uniform(0, 0.002, 40)
    fields = {name: x * later if name != "volume" else x for name, x in priced.BARS.fields.items()}
    changed = priced.source_of(tmp_path / "changed", dataclasses.replace(priced.BARS, fields=fields))
    assert source.horizons == [1, 4, 16]
    assert same_weights(fitted(source), fitted(changed))
    last = source.periods.valid.start - 1
    assert source.targets(range(last - 6, last), 4)[1].any(dim=1).tolist() == [True] * 2 + [False] * 4


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_step_reads_nothing_back_so_that_a_gpu_can_record_it(tmp_path):
    source = priced.source_of(tmp_path)
    objective = Learner(build_network(source).eval(), source, ALONE).objective
    batch = objective.batches.inputs(range(20, 36)), objective.batches.labels(range(20, 36))
    compiled = torch.compile(objective.loss, backend="eager", fullgraph=True, dynamic=False)
    torch.testing.assert_close(compiled(*batch), objective.loss(*batch))
