import pytest
import torch
import tuplewise as tw
from torch.autograd import forward_ad, gradcheck


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def rand(request):
    generator = torch.Generator().manual_seed(3)

    def make(*shape, dtype=torch.float64):
        return torch.rand(shape, generator=generator).to(request.param, dtype)

    return make


@pytest.mark.parametrize(
    "term",
    ["gaussian", "euclidean", "sqeuclidean", "inverse-distance", "exp(-r)*c0_i + dot*(i + 2*j)"],
)
def test_gradcheck(rand, term):
    x, y, w = rand(7, 3).requires_grad_(), rand(5, 3).requires_grad_(), rand(7)
    assert gradcheck(lambda x: tw.pairs(x, term=term, weights=w), x)
    assert gradcheck(lambda x, y: tw.pairs(x, y, term=term, weights=w), (x, y))
    assert gradcheck(lambda y: tw.pairs(x.detach(), y, term=term), y)
    assert gradcheck(lambda x: tw.pairs(x, x, term="gaussian"), x)


def test_attributes_keep_their_sides_in_a_box(rand):
    x, y = rand(6, 2).requires_grad_(), rand(4, 2).requires_grad_()
    params = {"a_i": rand(6), "b_i": rand(6), "a_j": rand(4)}
    job = {"term": "(a_i + 3*a_j*b_i) * r * (c0_i - c0_j)", "params": params, "box": 0.8}
    assert gradcheck(lambda x, y: tw.pairs(x, y, **job), (x, y))
    assert torch.allclose(tw.pairs(x.detach(), y, **job), tw.pairs(x.detach(), y.detach(), **job))


@pytest.mark.parametrize("cutoff", [None, 1.3])
def test_gradcheck_in_a_cell(rand, cutoff):
    x, y = (3 * rand(4, 2)).requires_grad_(), rand(3, 2).requires_grad_()
    job = {"term": "exp(-r)", "cell": [[1, 0], [1.7, 0.8]], "cutoff": cutoff}
    assert gradcheck(lambda x: tw.pairs(x, **job), x)
    assert gradcheck(lambda x, y: tw.pairs(x, y, **job), (x, y))


def test_each_total_of_a_batch_scales_its_own_rows(rand):
    x, y = rand(6, 2).requires_grad_(), rand(2, 2, 2).requires_grad_()
    labels = torch.tensor([3, 3, 0, 0, 0, 1], dtype=torch.uint8, device=x.device)
    job = {"term": "exp(-r)", "cell": rand(5, 2, 2) / 4 + torch.eye(2).to(x), "cutoff": 1.2}
    assert gradcheck(lambda x: tw.pairs(x, batch=labels, **job), x)
    both = {"batch": labels, "other_batch": [0, 1, 1, 3], **job}
    assert gradcheck(lambda x, y: tw.pairs(x, y.reshape(4, 2), **both), (x, y))
    assert gradcheck(lambda x: tw.pairs(x[:, 0], term="gaussian", batch=labels), x)

    job = {"term": "q_i*exp(-r)", "params": {"q_i": rand(2, 3)}, "box": 1}
    assert gradcheck(lambda x, y: tw.pairs(x.reshape(2, 3, 2), y, **job), (x, y))
    job = {"term": "gaussian", "batch": [1, 1, 1, 1, 0, 0]}
    assert gradcheck(lambda x, y: tw.pairs(x, y, **job), (x, y))


def test_labels_can_change_before_the_backward_pass(rand):
    x = rand(4, 2).requires_grad_()
    labels = torch.tensor([0, 0, 1, 1], device=x.device)
    totals = tw.pairs(x, term="r", batch=labels)
    labels.zero_()
    totals[0].backward()
    assert x.grad[:2].all() and not x.grad[2:].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_gradient_flows_into_a_model(rand, dtype):
    inputs, weights = rand(30, 4, dtype=dtype), rand(4, 2, dtype=dtype).requires_grad_()
    [ours] = torch.autograd.grad(3 * tw.pairs(inputs @ weights, term="distance"), weights)
    [theirs] = torch.autograd.grad(3 * torch.pdist((inputs @ weights).float()).sum(), weights)
    torch.testing.assert_close(ours, theirs, rtol=2e-2 if dtype == torch.bfloat16 else 1e-4, atol=0)


def test_a_second_derivative_raises(rand):
    x = rand(4, 2).requires_grad_()
    energy = tw.pairs(x, term="gaussian")
    [derivatives] = torch.autograd.grad(energy, x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        (energy + derivatives.square().sum()).backward()


def test_nothing_else_detaches_in_silence(rand):
    x, plain = rand(4, 2).requires_grad_(), rand(4, 2)
    line, one = x[:, 0], x[0, 0]
    calls = [
        lambda: tw.pairs(x, term="r", per_point=True),
        lambda: tw.pairs(x, term="r", reduce="mean"),
        lambda: tw.pairs(x, term="r", reduce=["sum", "min"]),
        lambda: tw.pairs(x, term="r", weights=line),
        lambda: tw.pairs(x, term="q_i*r", params={"q": line}),
        lambda: tw.pairs(x, term="gaussian", params={"sigma": one}),
        lambda: tw.pairs(x, term="r", box=x[0]),
        lambda: tw.pairs(x, term="r", cell=x[:2]),
        lambda: tw.pairs(plain, term="r", cell=x[:2]),
        lambda: tw.within(plain, radius=0.1, cell=x[:2], vectors=True),
        lambda: tw.pairs(x, term="r", cutoff=one),
        lambda: tw.gradient(x, term="r"),
        lambda: tw.distances(plain, x),
        lambda: tw.distances(plain, metric="seuclidean", variances=x[0]),
        lambda: tw.pdist(x),
        lambda: tw.cdist(plain, plain, w=x[0]),
        lambda: tw.nearest(x, k=1),
        lambda: tw.within(plain, radius=one),
        lambda: tw.histogram(x, bins=2),
        lambda: tw.product(line),
        lambda: tw.product([1], term="k", params={"k": one}),
        lambda: tw.unique(x),
        lambda: tw.columns(x, by=0),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="requires a gradient"):
            call()
        with torch.no_grad():
            call()
    with pytest.raises((ValueError, TypeError), match="grad|cuda"):
        tw.distances(list(x))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forward_mode_raises(rand):
    with forward_ad.dual_level(), pytest.raises(ValueError, match="forward mode"):
        tw.pairs(forward_ad.make_dual(rand(3, 2), rand(3, 2)), term="r")
