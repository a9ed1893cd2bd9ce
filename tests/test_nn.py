import pytest
import torch
from torch import distributions, nn
from torch.testing import assert_close

from vda.models.core import TextDecoder
from vda.nn import CLUB, BernoulliAttention, Gaussian, RegionGate, Text, TextEncoder, gaussian_kl
from vda.ops.losses import entropy, soft_cross_entropy
from vda.ops.recurrence import packed

ATTENTION = BernoulliAttention(p_min=0.05, p_max=0.8, draws=25)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_gate_probabilities_span_p_min_to_p_max_and_are_zero_on_hidden_turns():
    logits = torch.tensor([[0.0, 0.0, 9.0], [50.0, 0.0, 0.0]])
    visible = torch.tensor([[True, True, False], [True, True, True]])
    assert_close(ATTENTION(logits, visible), torch.tensor([[0.425, 0.425, 0], [0.8, 0.05, 0.05]]))


@pytest.mark.parametrize("source", ["torch.bernoulli", "our gates", "our sample"])
def test_eq_9_has_the_mean_and_variance_of_averaged_bernoulli_draws(source):
    n, p, values = 40_000, torch.tensor([[0.7, 0.05, 0.3, 0.0]]), torch.randn(4, 3) * 2
    expected = ATTENTION.gaussian(p, values)
    za = {
        "torch.bernoulli": lambda: torch.bernoulli(p.expand(25, n, 1, 4)).mean(dim=0) @ values,
        "our gates": lambda: ATTENTION.gates(p.expand(n, 1, 4), torch.arange(n)).mean(-1) @ values,
        "our sample": lambda: ATTENTION.gaussian(p.expand(n, 1, 4), values).sample(),
    }[source]()
    assert_close(za.mean(dim=0), expected.mean, atol=0.01, rtol=0)
    assert_close(za.var(dim=0), expected.variance, atol=0, rtol=0.03)


def test_a_draw_depends_on_its_seed_and_indices_alone():
    p, seeds = torch.rand(5, 4, 4), torch.tensor([7, 2**32 - 1, 0, 7, 12])
    gates = ATTENTION.gates(p, seeds)
    assert torch.equal(ATTENTION.gates(p[3:, :2, :2], seeds[3:]), gates[3:, :2, :2])
    assert not torch.equal(ATTENTION.gates(p, seeds + 1), gates)


def test_eq_9_stays_in_float32_and_above_its_floor():
    with torch.autocast("cpu", torch.bfloat16):
        za = ATTENTION.gaussian(torch.zeros(1, 2).bfloat16(), torch.ones(2, 3).bfloat16())
    assert za.mean.dtype == za.variance.dtype == torch.float32
    assert gaussian_kl(za, za).item() == 0


def test_kl_equals_torch_distributions():
    q, p = (Gaussian(torch.randn(6, 5), torch.rand(6, 5) + 0.01) for _ in range(2))
    normals = (distributions.Normal(g.mean, g.variance.sqrt()) for g in (q, p))
    assert_close(gaussian_kl(q, p), distributions.kl_divergence(*normals).sum(dim=-1))


def test_club_equals_the_mean_over_all_pairs():
    club, x, y = CLUB(3, 4, hidden=8), torch.randn(9, 3), torch.randn(9, 4)
    mean, log_var = club(x)
    q = distributions.Normal(mean[:, None], (log_var[:, None] / 2).exp())
    log_q = q.log_prob(y).sum(dim=-1)  # of y_j given x_i
    assert_close(club.bound(x, y), log_q.diagonal().mean() - log_q.mean())


@pytest.mark.parametrize("rho", [0.0, 0.4, 0.7])
def test_fitted_club_reaches_its_closed_form_on_gaussians(rho):
    """For unit Gaussians with correlation ρ in each of D dimensions, it is D ρ² / (1 − ρ²)."""

    def draw(n):
        x = torch.randn(n, 2)
        return x, rho * x + (1 - rho**2) ** 0.5 * torch.randn(n, 2)

    club = CLUB(2, 2, hidden=16)
    optimizer = torch.optim.Adam(club.parameters(), 0.02)
    for step in range(400):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / 400)
        optimizer.zero_grad()
        club.fitting_loss(*draw(1024)).backward()
        optimizer.step()
    closed_form = 2 * rho**2 / (1 - rho**2)
    assert club.bound(*draw(100_000)).item() == pytest.approx(closed_form, rel=0.05, abs=0.01)


def test_the_region_gate_keeps_the_k_highest_and_renormalizes():
    gate, query, regions = RegionGate(8, keep=6), torch.randn(2, 1, 8), torch.randn(2, 6, 8)
    mask = torch.tensor([[True] * 6, [True] + [False] * 5])
    everything = gate(query, regions, mask)
    gate.keep = 2
    top = everything.topk(2)
    expected = torch.zeros(2, 1, 6).scatter(-1, top.indices, top.values / top.values.sum(-1, True))
    assert_close(gate(query, regions, mask), expected)
    assert everything[1, 0].tolist() == [1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_encoding_many_sentences_equals_one_at_a_time(cell, as_on_a_gpu):
    encoder = TextEncoder(nn.Embedding(9, 4), 5, layers=2, cell=cell)
    lengths = torch.tensor([3, 0, 12, 1, 7, 8, 2, 3])
    tokens = torch.randint(1, 3, (8, 12)) * (torch.arange(12) < lengths[:, None])
    alone = [
        encoder.rnn(encoder.embedding(row[:n]))[0][-1] if n else torch.zeros(5)
        for row, n in zip(tokens, lengths, strict=True)
    ]
    if as_on_a_gpu:
        both = packed(encoder.rnn, encoder.embedding, tokens), torch.stack(alone)
    else:
        both = encoder(Text(tokens.view(2, 4, 12))), torch.stack(alone).view(2, 4, 5)
    assert_close(*both)
    assert_close(*(torch.autograd.grad(x.square().sum(), [*encoder.parameters()]) for x in both))


def test_reconstruction_is_averaged_per_token_and_ignores_padding():
    decoder, z = TextDecoder(nn.Embedding(9, 4), 5), torch.randn(2, 5)
    long = decoder(z[:1], Text(torch.tensor([[4, 5, 6]])))
    short = decoder(z[1:], Text(torch.tensor([[7]])))
    both = decoder(z, Text(torch.tensor([[4, 5, 6, 0], [7, 0, 0, 0]])))
    assert_close(both, (3 * long + short) / 4)


def test_soft_targets_are_normalized_and_an_empty_row_is_masked():
    logits, targets = torch.randn(2, 3), torch.tensor([[0.9, 0.3, 0], [0, 0, 0]])
    expected = nn.functional.cross_entropy(logits[0], torch.tensor([0.75, 0.25, 0]))
    assert_close(soft_cross_entropy(logits, targets), expected)
    assert_close(entropy(logits), distributions.Categorical(logits=logits).entropy().mean())


def test_the_gates_temperature_takes_that_root_of_the_odds_between_regions():
    torch.manual_seed(0)
    sharp, flat = RegionGate(8, keep=5), RegionGate(8, keep=5, temperature=10)
    flat.load_state_dict(sharp.state_dict())
    inputs = torch.randn(2, 1, 8), torch.randn(2, 5, 8), torch.ones(2, 5, dtype=torch.bool)
    roots = sharp(*inputs) ** 0.1
    torch.testing.assert_close(flat(*inputs), roots / roots.sum(dim=-1, keepdim=True))
