"""Each baseline's defining mechanism, against a plain statement of it."""

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from transalpha.research.baselines import BASELINES
from transalpha.research.baselines.blocks import Attention

STEPS = torch.arange(16.0)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def made(name):
    model = BASELINES[name]().eval()
    return model, torch.randn(5, 16, model.channels)


def reach(output, inputs):
    """Which inputs move the output."""
    mixed = (output * torch.randn_like(output)).sum()
    return torch.autograd.grad(mixed, inputs, retain_graph=True)[0] != 0


def moving_average(x, length):
    padded = functional.pad(x.mT, (length // 2, length // 2), mode="replicate")
    return functional.avg_pool1d(padded, length, stride=1).mT


def test_attention_is_torchs_own():
    query, key, value = torch.randn(3, 2, 2, 6, 8)
    allowed = torch.ones(6, 6, dtype=torch.bool).tril()
    expected = functional.scaled_dot_product_attention(query, key, value, allowed)
    assert_close(Attention().attend(query, key, value, allowed), expected)


def test_dlinear_adds_linear_maps_of_trend_and_remainder():
    model, x = made("dlinear")
    trend = moving_average(x, 5)
    expected = model.of_trend(trend.flatten(1)) + model.of_remainder((x - trend).flatten(1))
    assert_close(model(x), expected[:, 0])


@pytest.mark.parametrize("name", ["rlinear", "patchtst", "moderntcn", "itransformer"])
def test_instance_normalisation_is_reversed(name):
    model, x = made(name)
    scale, level = 1 + torch.rand(5, model.channels, 1), 5 * torch.randn(5, model.channels, 1)
    expected = model.next_values(x.mT) * scale[..., 0] + level[..., 0]
    assert_close(model.next_values(x.mT * scale + level), expected, atol=1e-4, rtol=1e-4)


def test_rlinear_is_linear_between_its_normalisations():
    model, x = made("rlinear")
    centred = x - x[:, -1:]
    spread = centred.square().mean(dim=1).sqrt()
    expected = centred.mT @ model.linear.weight[0] + model.linear.bias * spread + x[:, -1]
    assert_close(model.next_values(x.mT), expected)


def test_tide_has_a_linear_look_back_and_a_highway_for_the_last_covariates():
    model, x = made("tide")
    assert reach(model(x.requires_grad_()), x).all()
    nn.init.zeros_(model.decoder.norm.weight)
    used = reach(model(x), x)[0]
    assert used[:, 0].all() and used[-1].all() and not used[:-1, 1:].any()
    assert_close(torch.autograd.grad(model(x)[0], x)[0][0, :, 0], model.look_back.weight[0])


def test_gru_remembers_through_its_update_gate():
    model, x = made("gru")
    whole = nn.GRU(64, 64, batch_first=True)
    whole.load_state_dict({f"{name}_l0": value for name, value in model.cell.state_dict().items()})
    assert_close(model(x), model.out(whole(x)[0][:, -1])[:, 0])
    model.cell.bias_hh.data[64:128] = 100  # a shut update gate keeps the empty state
    assert_close(model(x), model.out.bias.expand(5))


@pytest.mark.parametrize("training", [False, True])
def test_deepar_reads_its_own_draw_at_the_next_step(training):
    model, _ = made("deepar")
    fed, gaussians = [], []
    model.cell.register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0][:, 0]))
    model.gaussian.register_forward_hook(lambda _, inputs, output: gaussians.append(output))
    scores = model.train(training)(torch.randn(200, 16, 64))
    mean, spread = torch.stack(gaussians).unbind(dim=2)
    noise = (torch.stack(fed)[1:] - mean[:-1]) / functional.softplus(spread[:-1])
    assert noise.square().mean().item() == pytest.approx(1 if training else 0, abs=0.1 * training)
    assert torch.equal(scores, mean[-1])


def test_tcn_equals_dilated_causal_convolutions():
    model, x = made("tcn")
    y = x.mT
    for dilation, level in zip((1, 2, 4, 8), model.levels, strict=True):
        kernel = level.weight.view(64, 2, 64).mT
        y = (
            y
            + functional.conv1d(
                functional.pad(y, (dilation, 0)), kernel, level.bias, dilation=dilation
            ).relu()
        ).relu()
    assert_close(model(x), model.out(y[..., -1])[:, 0])


def test_timesnet_folds_each_window_by_its_own_periods():
    model, x = made("timesnet")
    for window, (strong, weak) in zip(x, [(8, 4), (4, 16)], strict=False):
        window += (9 * (2 * torch.pi * STEPS / strong).sin() + 4 * (2 * torch.pi * STEPS / weak).sin())[
            :, None
        ]
    amplitudes, periods = model.strongest_periods(x)
    assert periods[:2].tolist() == [[8, 4], [4, 16]]
    assert_close(amplitudes, torch.fft.rfft(x, dim=1).abs().mean(dim=2)[:, 1:].topk(2).values)
    for window, weights, own, score in zip(
        x, amplitudes.softmax(dim=1), periods.tolist(), model(x), strict=True
    ):
        grids = [functional.pad(window.T, (-16 % period, 0)).reshape(1, 64, -1, period) for period in own]
        change = weights @ torch.stack([model.convolve(grid)[0, :, -1, -1] for grid in grids])
        assert_close(score, model.out(model.norm(window[-1] + change))[0])


def test_moderntcn_mixes_time_features_and_series_apart():
    model, _ = made("moderntcn")
    x = torch.randn(1, 4, 256, requires_grad=True)
    assert reach(model.across_time(x)[0, -1, 7], x)[0].nonzero().tolist() == [
        [patch, 7] for patch in range(4)
    ]
    for mixer, shape in ((model.across_features, (4, 3, 64)), (model.across_series, (64, 3, 4))):
        x = torch.randn(shape, requires_grad=True)
        used = reach(mixer(x)[1, 2, 0], x)
        assert used[1, 2].all() and used.sum() == shape[-1]
    series = torch.randn(1, 4, 16, requires_grad=True)
    assert reach(model.forecast(series)[0, 0], series).all()


def test_informer_attends_with_its_least_even_queries_and_distils():
    model, x = made("informer")
    attention, (query, key, value) = model.encoder.attention, torch.randn(3, 1, 1, 16, 32)
    active = torch.zeros(16, dtype=torch.bool).index_fill(0, torch.tensor([0, 3, 4, 9, 12, 15]), True)
    query = query * torch.where(active, 3, 0.1)[:, None]
    full = functional.scaled_dot_product_attention(query, key, value)
    assert_close(attention.attend(query, key, value), full.where(active[:, None], value.mean(dim=2)))
    pooled = functional.max_pool1d(functional.elu(model.convolve(x)).mT, 2).mT
    assert_close(model.distil(x), pooled)


def test_autoformer_rolls_values_by_the_best_correlated_delays():
    model, x = made("autoformer")
    mixer = model.mixer
    spectrum = torch.fft.rfft(mixer.query(x), dim=1) * torch.fft.rfft(mixer.key(x), dim=1).conj()
    strongest, delays = torch.fft.irfft(spectrum, dim=1).mean(dim=2).topk(3)
    expected = [
        sum(weight * value.roll(-delay, 0) for weight, delay in zip(weights, own, strict=True))
        for value, weights, own in zip(mixer.value(x), strongest.softmax(dim=1), delays.tolist(), strict=True)
    ]
    assert_close(mixer(x), mixer.out(torch.stack(expected)))
    assert_close(model.first_trend(x), moving_average(x, 5))


def test_fedformer_multiplies_a_few_frequencies_by_complex_matrices():
    model, x = made("fedformer")
    block = model.mixer
    for layer in (block.value, block.out):
        nn.init.eye_(layer.weight), nn.init.zeros_(layer.bias)
    kept = torch.fft.rfft(block.waves[::2]).abs().argmax(dim=1)
    assert len(kept.unique()) == 4
    spectrum = torch.fft.rfft(x, dim=1)
    expected = torch.zeros_like(spectrum)
    heads = spectrum[:, kept].unflatten(2, (4, 16))
    expected[:, kept] = torch.einsum("nmhi,mhio->nmho", heads, torch.complex(*block.weights)).flatten(2)
    assert_close(block(x), torch.fft.irfft(expected, dim=1))
    share = model.first_trend.gate(x).sigmoid()
    assert_close(model.first_trend(x), (1 - share) * moving_average(x, 3) + share * moving_average(x, 9))


def test_patchtst_reads_each_series_alone_with_the_same_weights():
    model, x = made("patchtst")
    series, patches = x.mT.requires_grad_(), []
    model.embed.register_forward_pre_hook(lambda _, inputs: patches.append(inputs[0]))
    forecast = model.forecast(series)
    assert torch.equal(patches[0][:, :, 1], series[..., 4:12])
    assert reach(forecast[:, 2], series).any(dim=2)[0].tolist() == [False, False, True, False]
    assert_close(model.forecast(series.flip(1)), forecast.flip(1))


def test_pyraformer_attends_to_neighbours_children_and_parent():
    model, x = made("pyraformer")
    calls = []
    model.layer.register_forward_hook(lambda _, inputs, output: calls.append((inputs[1], output)))
    model(x)
    ((nodes, output),) = calls
    used = [reach(output[0, scale], nodes)[0].any(dim=1).nonzero().flatten().tolist() for scale in range(3)]
    assert used == [[14, 15, 19], [12, 13, 14, 15, 18, 19, 20], [16, 17, 18, 19, 20]]


def test_crossformer_joins_series_through_its_routers_alone():
    model, _ = made("crossformer")
    tokens = torch.randn(1, 4, 2, 64, requires_grad=True)
    assert reach(model.two_stages(tokens)[0, 1, 3], tokens).all()
    nn.init.zeros_(model.collect.out.weight)
    used = reach(model.two_stages(tokens)[0, 1, 3], tokens)[0].any(dim=2)
    assert used[3].all() and not used[:3].any()


def test_itransformer_attends_across_series_in_any_order():
    model, x = made("itransformer")
    series, order = x.mT.requires_grad_(), torch.randperm(8)
    assert reach(model.forecast(series)[:, 0], series).all()
    assert_close(model.forecast(series[:, order]), model.forecast(series)[:, order])
