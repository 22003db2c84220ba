import subprocess
import sys

import pytest

import fusegen
from tests.prerequisites import require_module


@pytest.fixture
def torch():
    return require_module("torch")


def module(torch, function, **members):
    made = type("Custom", (torch.nn.Module,), {"forward": function})()
    for name, member in members.items():
        setattr(made, name, member)
    return made


@pytest.mark.parametrize("need_weights", [True, False])
@pytest.mark.parametrize(
    ("batch", "queries", "keys", "kdim", "vdim", "macs"),
    [
        (2, 50, 70, 128, 128, 9_656_320),
        (2, 50, 70, 32, 64, 6_789_120),
        (1, 200, 32_400, 128, 128, 2_727_116_800),
    ],
)
def test_attention_by_keyword(torch, need_weights, batch, queries, keys, kdim, vdim, macs):
    cost = fusegen.model_cost(
        torch.nn.MultiheadAttention(128, 8, kdim=kdim, vdim=vdim),
        query=torch.zeros(queries, batch, 128),
        key=torch.zeros(keys, batch, kdim),
        value=torch.zeros(keys, batch, vdim),
        need_weights=need_weights,
    )
    assert (cost.macs, cost.uncounted) == (macs, {})
    assert cost.parameters == 128 * (2 * 128 + kdim + vdim + 4)


@pytest.mark.parametrize(("size", "macs"), [((56, 56), 145_108_992), ((64, 176), 589_505_280)])
def test_window_attention_counts_its_padding(torch, size, macs):
    def forward(self, image):
        padded = torch.nn.functional.pad(image, (0, 0, 0, -size[1] % 7, 0, -size[0] % 7))
        windows = padded.unfold(0, 7, 7).unfold(1, 7, 7).reshape(-1, 96, 49).mT
        query, key, value = self.qkv(windows).view(-1, 49, 3, 3, 32).permute(2, 0, 3, 1, 4)
        weights = (query @ key.mT + self.table[torch.zeros(49, dtype=int)]).softmax(-1)
        return self.out((weights @ value).transpose(1, 2).flatten(2))

    nn = torch.nn
    table = nn.Parameter(torch.zeros(1, 49))
    model = module(torch, forward, qkv=nn.Linear(96, 288), out=nn.Linear(96, 96), table=table)
    cost = fusegen.model_cost(model, torch.zeros(*size, 96))
    assert (cost.macs, cost.uncounted) == (macs, {})
    assert cost.of("qkv").macs == 3 * cost.of("out").macs > 0


def test_an_encoder_layer_does_not_hide_in_the_fast_path(torch):
    layer = torch.nn.TransformerEncoderLayer(16, 2, 64, batch_first=True)
    with torch.inference_mode():
        cost = fusegen.model_cost(layer, torch.zeros(3, 10, 16))
    assert cost.of("self_attn").macs == 3 * (4 * 10 * 16**2 + 2 * 10**2 * 16)
    assert (cost.macs, cost.uncounted) == (cost.of("self_attn").macs + 2 * 30 * 16 * 64, {})


def test_shared_layers_run_twice_and_are_held_once(torch):
    nn = torch.nn
    conv, tied = nn.Conv2d(4, 4, 3, padding=1, groups=2), nn.Conv2d(4, 4, 3, groups=2, bias=False)
    tied.weight = conv.weight
    model = nn.Sequential(conv, nn.BatchNorm2d(4), nn.ReLU(True), conv, nn.MaxPool2d(2), tied)
    cost = fusegen.model_cost(model, torch.ones(1, 4, 8, 8))
    found = {layer.name: (layer.macs, layer.parameters) for layer in cost.layers}
    assert (found["0"], found["1"], found["5"]) == ((2 * 64 * 72, 76), (0, 8), (4 * 72, 0))
    assert not cost.uncounted
    with pytest.raises(fusegen.InputError, match="no module 'neck'"):
        cost.of("neck")


@pytest.mark.parametrize(("name", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_recurrent_layers(torch, name, gates):
    layer = getattr(torch.nn, name)(8, 16, bidirectional=True)
    cost = fusegen.model_cost(layer, torch.zeros(5, 3, 8))
    assert (cost.macs, cost.uncounted) == (2 * 15 * gates * 16 * (8 + 16), {})


def test_products_with_vectors_and_sums_of_products(torch):
    def forward(self, matrix, vector):
        left, right = matrix.expand(2, 3, 5), matrix.T.expand(2, 5, 3)
        product = matrix @ vector
        return vector @ vector, product.addmv(matrix, vector), product.addbmm(left, right)

    cost = fusegen.model_cost(module(torch, forward), torch.ones(3, 5), torch.ones(5))
    assert cost.macs == 15 + 5 + 15 + 90


def test_what_is_not_counted_is_listed(torch):
    def outside(self, values):
        assert self.weight.data_ptr()  # as a compiled extension would take it
        return values

    extension = module(torch, outside, weight=torch.nn.Parameter(torch.ones(4, 4)))
    model = module(torch, lambda self, x: torch.fft.fft(self.deform(x)), deform=extension)
    assert fusegen.model_cost(model, torch.ones(4)).uncounted == {
        "": ("aten._fft_r2c",),
        "deform": ("whatever reads weight",),
    }


def test_a_view_of_a_parameter_may_enter_a_layer(torch):
    queries, head = torch.nn.Parameter(torch.ones(1, 4)), torch.nn.Linear(4, 3)
    model = module(torch, lambda s: s.head(s.queries.expand(2, 4)), queries=queries, head=head)
    assert fusegen.model_cost(model).macs == 24


def test_the_model_is_left_as_it_was(torch):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4).eval(), torch.nn.BatchNorm1d(4))
    fusegen.model_cost(model, torch.ones(2, 4))
    with pytest.raises(RuntimeError):
        fusegen.model_cost(model, torch.ones(2, 5))
    assert [each.training for each in model.modules()] == [True, False, True]
    assert not model[1].num_batches_tracked
    assert all(parameter.requires_grad for parameter in model.parameters())
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in model.modules())
    assert torch.backends.mha.get_fastpath_enabled()


def test_spconv_layers_equal_its_own_records(torch):
    spconv = require_module("spconv.pytorch")
    model = spconv.SparseSequential(
        spconv.SubMConv3d(2, 3, 3, indice_key="same"),
        spconv.SparseConv3d(3, 5, 3, 2, 1, indice_key="down"),
        spconv.SparseInverseConv3d(5, 7, 3, indice_key="down"),
        spconv.SparseMaxPool3d(3, 2, indice_key="pool"),
        spconv.SparseInverseConv3d(7, 2, 3, indice_key="pool"),
        spconv.SubMConv3d(2, 4, 1),
        spconv.SparseConvTranspose3d(4, 3, 3, 2, 1, indice_key="up"),
    )
    is_site = torch.rand(2, 9, 8, 7, generator=torch.Generator().manual_seed(0)) < 0.2
    indices = is_site.nonzero().int().contiguous()
    sites = len(indices)
    tensor = spconv.SparseConvTensor(torch.ones(sites, 2), indices, [9, 8, 7], 2)
    pairs = {key: int(x.indice_pair_num.sum()) for key, x in model(tensor).indice_dict.items()}
    cost = fusegen.model_cost(model, tensor)
    assert [layer.macs for layer in cost.layers[1:]] == [
        (2 * pairs["same"] + sites) * 6,
        pairs["down"] * 15,
        pairs["down"] * 35,
        0,
        pairs["pool"] * 14,
        sites * 8,
        pairs["up"] * 12,
    ]
    assert not cost.uncounted
    assert fusegen.model_cost(model[0], input=tensor).macs == cost.of("0").macs


def test_without_torch_the_error_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from fusegen import *; import fusegen as f; "
    run = subprocess.run(
        [sys.executable, "-c", code + "print(1); f.model_cost(0)"], capture_output=True
    )
    assert run.stdout.strip() == b"1"
    assert b"pip install torch" in run.stderr
