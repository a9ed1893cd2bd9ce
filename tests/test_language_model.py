from itertools import product

import pytest
import sacrebleu
import torch
from torch.testing import assert_close

from vda.data.pairs import build_subwords
from vda.metrics.bleu import bleu
from vda.models.text import BLUEPRINT
from vda.models.text.language_model import LanguageModel, Source
from vda.nn import Regions, Text
from vda.settings.schema import writer_design

WORDS = 5  # the end, the unknown word, and three that can be written
DESIGNS = [("none", True), *product(["dot", "additive", "hard"], [False, True])]


def language_model(attention, late, layers=2, scale=0.8):
    torch.manual_seed(1)
    sizes = {"words": WORDS, "embedding": 3, "width": 4, "layers": layers, "dropout": 0}
    model = LanguageModel(**sizes, attention=attention, late=late)
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=scale)
    mask = torch.arange(3) < torch.tensor([3, 2, 1] * 4)[:, None]
    return model.eval(), Source(torch.randn(12, 3, 4), mask, torch.randn(12, 4))


def one(source, row):
    return Source(*(part[row : row + 1] for part in source))


def sentences(text):
    return [[word for word in row if word] for row in text.tokens.tolist()]


@pytest.mark.parametrize("penalty", [0, 1, 2])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_wide_beam_equals_exhaustive_search(design, penalty):
    model, source = language_model(*design)
    every = [[*words, *[0] * (4 - n)] for n in range(5) for words in product([2, 3, 4], repeat=n)]
    text, expected = Text(torch.tensor(every)), []
    for row in range(12):
        cost = model(one(source, row).repeated(len(every)), text).cost.sum(dim=-1)
        expected.append(sentences(text)[(cost / (text.lengths + 1) ** penalty).argmin()])
    found = model.write(source, beam=len(every), max_tokens=4, length_penalty=penalty)
    assert sentences(found) == expected
    assert not penalty or any(expected)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_beam_of_one_is_greedy_search(design):
    model, source = language_model(*design)
    model.words.bias.data[0] = -0.5  # so that sentences end at various lengths

    def greedy(row):
        words = []
        while len(words) < 6:
            options = Text(torch.tensor([[*words, word] for word in (0, 2, 3, 4)]))
            best = model(one(source, row).repeated(4), options).cost[:, len(words)].argmin()
            if best == 0:
                break
            words.append(int(best) + 1)
        return words

    found = sentences(model.write(source, beam=1, max_tokens=6, length_penalty=1))
    assert found == [greedy(row) for row in range(12)]
    assert any(found)


@pytest.mark.parametrize("late", [False, True])
def test_hard_attentions_gradient_agrees_with_exact_enumeration(late, monkeypatch):
    """The estimate's mean over all pairs of paths, against the gradient of Σ p(path) · cost."""
    model, source = language_model("hard", late, layers=1)
    source, text, weights = one(source, 1), Text(torch.tensor([[3, 2]])), [*model.parameters()]
    paths = list(product([0, 1], repeat=3))
    model.train()

    def draw(*rows):
        columns = torch.tensor(rows)
        steps = iter([columns] if late else columns.split(1, dim=1))
        monkeypatch.setattr("vda.models.text.language_model.draw", lambda _: next(steps))

    def gradient(loss):
        return torch.cat(
            [
                g.flatten()
                for g in torch.autograd.grad(
                    loss, weights, retain_graph=True, materialize_grads=True
                )
            ]
        )

    draw(*paths)
    cost, attention, taken = model(source.repeated(8), Text(text.tokens.expand(8, -1)))
    p = (attention * taken).sum(dim=-1).prod(dim=-1)
    assert_close(p.sum(), torch.tensor(1.0))
    exact, expected = gradient(p @ cost.sum(dim=-1) / 3), 0
    for first, second in product(range(8), repeat=2):
        draw(paths[first], paths[second])
        expected += (p[first] * p[second]).detach() * gradient(model.loss(source, text))
    assert_close(expected, exact)
    assert not torch.allclose(gradient(p.detach() @ cost.sum(dim=-1) / 3), exact, atol=1e-3)

    monkeypatch.undo()
    many = 20_000
    sampled = gradient(model.loss(source.repeated(many), Text(text.tokens.expand(many, -1))))
    assert (sampled - exact).norm() < 0.03 * exact.norm()


@pytest.mark.parametrize("attention", ["dot", "additive"])
@pytest.mark.parametrize("late", [False, True])
def test_each_step_equals_its_formula(attention, late):
    model, source = language_model(attention, late)
    F, words = source.columns[1, :2], [3, 2, 4]
    state = source.summary[1].expand(2, 4).contiguous(), torch.zeros(2, 4)

    def context(h):
        r = model.V(h)
        if attention == "dot":
            return (F @ r / F.shape[-1] ** 0.5).softmax(dim=0) @ F
        return model.v((model.W(F) + r).tanh())[:, 0].softmax(dim=0) @ F

    costs = []
    for previous, word in zip([0, *words], [*words, 0], strict=True):
        x, c = model.embedding.weight[previous], context(state[0][-1])
        [h], state = model.rnn((x if late else torch.cat([x, c]))[None], state)
        read = torch.cat([h, context(h) if late else c])
        costs.append(-model.words(model.readout(read)).log_softmax(dim=0)[word])
    found = model(one(source, 1), Text(torch.tensor([[*words, 0]]))).cost[0]
    assert_close(found, torch.stack([*costs, torch.tensor(0.0)]))


def writer(name, task="translation"):
    torch.manual_seed(0)
    sizes = {"source_size": 9, "words": 9, "embedding": 4, "width": 6, "layers": 2, "dropout": 0}
    return BLUEPRINT.build(sizes | writer_design(name, task)).eval()


@pytest.mark.parametrize(
    ("name", "reach"), [("embeddings-dot", [5]), ("conv-dot", range(1, 10)), ("dot", range(11))]
)
def test_how_far_a_word_reaches_into_the_source_matrix(name, reach):
    model, tokens = writer(name), torch.full((2, 11), 3)
    tokens[1, 5] = 4
    first, second = model.source(Text(tokens)).columns
    assert (first != second).any(dim=-1).nonzero().flatten().tolist() == list(reach)


def test_the_baseline_reads_its_source_backwards_into_one_vector():
    model = writer("no-attention")
    source = model.source(Text(torch.tensor([[3, 4, 5, 0]])))
    assert_close(source.columns[:, 0], model.source.encoder(Text(torch.tensor([[5, 4, 3]]))))
    assert source.columns.shape[1] == 1


@pytest.mark.parametrize("name", ["no-attention", "embeddings-dot", "conv-hard", "additive-late"])
def test_padding_and_neighbours_change_no_translation(name):
    model, target = writer(name), Text(torch.tensor([[2, 6], [7, 0]]))
    both = model.source(Text(torch.tensor([[3, 4, 5, 6], [8, 2, 0, 0]])))
    alone = model.source(Text(torch.tensor([[8, 2]])))
    assert_close(model.language(both, target).cost[1], model.language(alone, target[1:]).cost[0])


@pytest.mark.parametrize("name", ["no-attention", "additive"])
def test_a_caption_ignores_masked_regions(name):
    model, target = writer(name, "captions"), Text(torch.tensor([[2, 6]]))
    features, boxes, mask = torch.randn(1, 4, 9), torch.rand(1, 4, 4), torch.arange(4)[None] < 2
    padded, bare = (Regions(features[:, :k], boxes[:, :k], mask[:, :k]) for k in (4, 2))
    assert_close(*(model.language(model.source(r), target).cost for r in (padded, bare)))


def test_subwords_give_back_the_text_as_it_was_written():
    texts = ["A man's T-shirt, (red).", "Zwei Männer „laufen“ 3,5 km!"]
    tokenizer = build_subwords(texts * 2, size=50, max_tokens=50)
    assert tokenizer.decode_batch([tokenizer.encode(text).ids for text in texts]) == texts


def test_bleu_takes_any_number_of_references_for_each_sentence():
    written = ["a dog runs on the beach", "two men sit on a red bench"]
    first, second = ["a dog runs on the sand", "two men sit on a bench"], "it runs on the beach"
    assert bleu(written, [[r] for r in first]) == sacrebleu.corpus_bleu(written, [first]).score
    repeated = sacrebleu.corpus_bleu(written, [first, [second, first[1]]]).score
    assert bleu(written, [[first[0], second], [first[1]]]) == repeated
