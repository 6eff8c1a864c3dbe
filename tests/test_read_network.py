"""Reading networks from other programs' file formats."""

import argparse
import collections
import dataclasses
import datetime
import decimal
import enum
import os
import subprocess
import sys
import types
import uuid
import zoneinfo
from fractions import Fraction
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from scipy import io, sparse

import pullback as pb

U = np.random.default_rng(0).normal(size=(30, 2))
NETWORK = pb.ESN.random(6, 2, norm=0.9, bias_scale=0.5, leak=0.4, rng=0)
PLAIN = {"W": NETWORK.W, "W_in": NETWORK.W_in}


def assert_same_states(actual, expected):
    u = U[:, : expected.inputs]
    np.testing.assert_allclose(pb.drive(actual, u), pb.drive(expected, u), rtol=0, atol=1e-14)


@pytest.fixture
def read_arrays(tmp_path):
    def read_file(arrays, suffix="npz", **options):
        path = tmp_path / f"net.{suffix}"
        io.savemat(path, arrays) if suffix == "mat" else np.savez_compressed(path, **arrays)
        return pb.read_network(path, **options)

    return read_file


@pytest.fixture
def torch(optional):
    module = optional("torch")
    module.manual_seed(0)
    return module


@pytest.fixture
def read_tensors(torch, optional, tmp_path):
    def read_file(content, suffix="pt", **options):
        path = tmp_path / f"net.{suffix}"
        if suffix == "safetensors":
            optional("safetensors.torch").save_file(content, path)
        else:
            torch.save(content, path, _use_new_zipfile_serialization=suffix != "legacy")
        return pb.read_network(path, **options)

    return read_file


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_plain_arrays_under_their_usual_names(read_arrays, suffix):
    arrays = {
        "Wres": NETWORK.W,
        "Win": NETWORK.W_in,
        "b": NETWORK.bias,
        "leaking_rate": 0.4,
        "Wout": np.eye(7),
    }
    system = read_arrays(arrays, suffix)
    assert_same_states(system, NETWORK)
    assert "'leaking_rate' as leak" in system.notes[0]
    assert "Ignored in the file: 'Wout'." in system.notes
    minimal = read_arrays(PLAIN, suffix)
    assert_same_states(minimal, pb.ESN(**PLAIN))
    assert "no bias and no leak" in minimal.notes[0]
    assert "tanh is assumed" in minimal.notes[1]


@pytest.mark.parametrize("suffix", ["npz", "mat"])
def test_activation_feedback_and_leaks_are_honoured(read_arrays, suffix):
    arrays = PLAIN | {"W_fb": NETWORK.W_in, "W_out": NETWORK.W_in.T / 9, "activation": "relu"}
    assert_same_states(read_arrays(arrays, suffix), pb.ESN(**arrays))
    assert read_arrays(PLAIN, suffix, activation="sigmoid").activation == "sigmoid"
    leaks = np.linspace(0.1, 1, 6)
    first = pb.drive(read_arrays(PLAIN | {"leak": leaks}, suffix), U)[0]
    np.testing.assert_allclose(first, leaks * np.tanh(NETWORK.W_in @ U[0]))


def test_matlab_structs_sparse_matrices_and_flat_arrays(read_arrays):
    struct = {"W": sparse.csc_array(NETWORK.W), "W_in": NETWORK.W_in[:, 0]}
    assert_same_states(
        read_arrays({"esn": struct | {"W_fb": np.empty((0, 0))}}, "mat"), pb.ESN(**struct)
    )
    assert_same_states(read_arrays({"a": struct, "b": PLAIN}, "mat", layer="b"), pb.ESN(**PLAIN))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": U}, "no matrix W, .* only 'x'"),
        ({"W": NETWORK.W}, "no W_in"),
        (PLAIN | {"W_in": NETWORK.W_in.T}, "may be transposed"),
        (PLAIN | {"alpha": 0.3}, "'alpha' may or may not be the leak"),
        (PLAIN | {"leaking": 0.3}, "'leaking' may or may not be the leak"),
        (PLAIN | {"b_rec": NETWORK.bias}, "'b_rec' may or may not be the bias"),
        (PLAIN | {"lr": 0.3, "leak_rate": 0.5}, "could be leak"),
        (PLAIN | {"leak": [0.5, 0.5]}, "leak must be one number, or 6"),
        (PLAIN | {"W_fb": NETWORK.W_in}, "needs W_out"),
        (PLAIN | {"activation": "softplus"}, "'softplus'"),
        (PLAIN | {"W": sparse.csr_array(NETWORK.W)}, "pickled"),
        (PLAIN | {"W": np.full((6, 6), 0x7F800001, np.uint32).view(np.float32)}, "W has NaN"),
        (PLAIN | {"activation": np.array([2**31, 97], np.uint32).view("U2")}, "corrupt"),
    ],
)
def test_ambiguous_or_invalid_arrays_are_refused(read_arrays, arrays, cause):
    with pytest.raises(pb.InputError, match=f"net.npz: .*{cause}"):
        read_arrays(arrays)


@pytest.mark.parametrize("suffix", ["pt", "legacy", "safetensors"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_state_dicts(torch, read_tensors, suffix, dtype):
    nn = torch.nn
    for layer in (nn.LSTM(2, 3, 11), nn.GRUCell(2, 3), nn.RNN(2, 3, bias=False)):
        layer = layer.to(getattr(torch, dtype))
        assert_same_states(read_tensors(layer.state_dict(), suffix), pb.from_torch(layer))
        model = nn.DataParallel(nn.Sequential(layer, nn.BatchNorm1d(3), nn.Linear(3, 2)))
        actual = read_tensors(model.state_dict(), suffix)
        assert_same_states(actual, pb.from_torch(layer))
        assert "'module.0'" in actual.notes[0]
        assert "may act" not in " ".join(actual.notes)


def test_activation_source_of_a_plain_rnn(torch, read_tensors):
    layer = torch.nn.RNN(2, 3, nonlinearity="relu")
    assert "tanh is assumed" in read_tensors(layer.state_dict()).describe()["notes"][0]
    assert_same_states(read_tensors(layer.state_dict(), activation="relu"), pb.from_torch(layer))
    checkpoint = {"state_dict": layer.state_dict(), "hyper_parameters": {"nonlinearity": "relu"}}
    assert_same_states(read_tensors(checkpoint), pb.from_torch(layer))


def test_a_checkpoint_with_several_layers(torch, read_tensors):
    model = torch.nn.ModuleDict({"encoder": torch.nn.GRU(2, 3), "decoder": torch.nn.LSTM(2, 3)})
    model.register_buffer("mean", torch.zeros(1, 2))
    optimiser = torch.optim.SGD(model.parameters(), momentum=0.9)
    sum(parameter.sum() for parameter in model.parameters()).backward()
    optimiser.step()
    checkpoint = {"epoch": 3, "model": model.state_dict(), "optimisers": [optimiser.state_dict()]}
    checkpoint["itself"] = checkpoint
    with pytest.raises(pb.InputError, match=r"'model\.encoder', 'model\.decoder'; .* --layer"):
        read_tensors(checkpoint)
    with pytest.raises(pb.InputError, match="no recurrent layer 'coder'"):
        read_tensors(checkpoint, layer="coder")
    actual = read_tensors(checkpoint, layer="decoder")
    assert_same_states(actual, pb.from_torch(model["decoder"]))
    assert actual.notes[0].endswith("left out: 'model.mean', 'model.encoder'.")
    assert "'model.mean' may act on the input" in actual.notes[1]


@pytest.mark.parametrize("suffix", ["pt", "legacy"])
def test_checkpoint_objects_are_never_built(torch, read_tensors, tmp_path, suffix):
    layer = torch.nn.RNN(2, 3, nonlinearity="relu")
    arguments = argparse.Namespace(nonlinearity="relu", w=3, data=tmp_path)
    extras = {"args": arguments, "loss": np.float64(0.1), "history": np.ones(4)}
    assert_same_states(
        read_tensors({"model": layer.state_dict(), **extras}, suffix), pb.from_torch(layer)
    )
    reservoir = {name: torch.tensor(array) for name, array in PLAIN.items()}
    with pytest.raises(pb.InputError, match="'leak' is no tensor"):
        read_tensors(reservoir | {"leak": np.float64(0.4)}, suffix)


def test_ambiguous_checkpoint_keys_are_refused(torch, read_tensors):
    reservoir = {name: torch.tensor(array) for name, array in PLAIN.items()}
    with pytest.raises(pb.InputError, match="'lr' may or may not be the leak"):
        read_tensors(reservoir | {"lr": 1e-3})
    assert read_tensors(reservoir | {"lr": 1e-3, "leak": 0.4}).leak == 0.4
    checkpoint = {"model": torch.nn.RNN(2, 3).state_dict(), "config": {"activation": "ReLU"}}
    with pytest.raises(pb.InputError, match=r"'config\.activation' is relu"):
        read_tensors(checkpoint)
    assert read_tensors(checkpoint, activation="tanh").cell == "tanh"


def test_safetensors_metadata_gives_the_activation(optional, tmp_path):
    weights = {"weight_hh_l0": np.ones((1, 1)), "weight_ih_l0": np.ones((1, 2))}
    path, metadata = tmp_path / "rnn", {"nonlinearity": "relu", "format": "pt"}
    optional("safetensors.numpy").save_file(weights, path, metadata)
    assert pb.read_network(path).cell == "relu"


def test_pruned_weights_are_masked(torch, optional, read_tensors):
    layer = torch.nn.GRU(2, 3)
    for name in ("weight_hh_l0", "bias_ih_l0"):
        optional("torch.nn.utils.prune").l1_unstructured(layer, name, 0.5)
    assert_same_states(read_tensors(layer.state_dict()), pb.from_torch(layer))


def test_state_dicts_that_are_refused(torch, read_tensors):
    nn, state_dict = torch.nn, torch.nn.GRU(2, 3, 2).state_dict()
    normed = nn.utils.parametrizations.weight_norm(nn.GRU(2, 3), "weight_hh_l0")
    custom = nn.GRUCell(2, 3)
    custom.norm = nn.LayerNorm(3)
    for content, cause in [
        (nn.GRU(2, 3), "Python objects such as 'torch.nn.modules.rnn.GRU'"),
        ({"model": state_dict, "teacher": nn.Linear(2, 3)}, "torch.nn.modules.linear.Linear"),
        (nn.GRU(2, 3, bidirectional=True).state_dict(), "bidirectional"),
        (nn.LSTM(2, 3, proj_size=2).state_dict(), "projected"),
        (normed.state_dict(), "parametrised"),
        ({"rnn": normed.state_dict()}, "parametrised"),
        ({"cell": custom.state_dict()}, "also has 'norm.weight'"),
        (nn.Linear(2, 3).state_dict(), "no RNN, GRU or LSTM .* 'weight', 'bias'"),
        ({k: v for k, v in state_dict.items() if k != "bias_hh_l1"}, "lacks 'bias_hh_l1'"),
        ({k: v for k, v in state_dict.items() if k != "weight_hh_l1"}, "lacks the weight_hh"),
        (
            {**state_dict, "weight_ih_l0": torch.zeros(1).expand(9, 10**7)},
            "larger than the whole file",
        ),
        ({k: v.to(torch.int8) for k, v in state_dict.items()}, "real floats"),
    ]:
        with pytest.raises(pb.InputError, match=cause):
            read_tensors(content)
    with pytest.raises(pb.InputError, match="GRU units, which take no --activation"):
        read_tensors(state_dict, activation="relu")


@pytest.mark.parametrize("suffix", ["pt", "legacy", "safetensors"])
def test_truncated_state_dicts(torch, read_tensors, tmp_path, suffix):
    read_tensors(torch.nn.GRU(2, 3).state_dict(), suffix)
    raw = (path := tmp_path / f"net.{suffix}").read_bytes()
    for length in range(100, len(raw), 97):
        path.write_bytes(raw[:length])
        with pytest.raises(pb.InputError, match="corrupt"):
            pb.read_network(path)


def test_safetensors_need_no_torch(optional, tmp_path):
    weights = {"weight_hh_l0": np.ones((3, 1)), "weight_ih_l0": np.ones((3, 2))}
    optional("safetensors.numpy").save_file(weights, path := tmp_path / "gru")
    script = "import sys, pullback; print(pullback.read_network(sys.argv[1]), *sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert "1 gru units, 2 in" in output
    assert "torch" not in output.split()


@pytest.mark.parametrize(("raw", "cause"), [(b"1,2\n", "no network"), (b"\x80\4N.", "a pickle")])
def test_unsupported_formats_are_refused(tmp_path, raw, cause):
    (path := tmp_path / "net.pt").write_bytes(raw)
    with pytest.raises(pb.InputError, match=f"net.pt: it is {cause}"):
        pb.read_network(path)


class Activation(enum.Enum):
    RELU = "relu"


@dataclasses.dataclass
class Config:
    nonlinearity: object


class FunctionCall:
    """An object whose unpickling calls `function`."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("use_zip", [True, False])
@pytest.mark.parametrize("protocol", [2, 5])
def test_checkpoint_metadata_does_not_prevent_reading(torch, tmp_path, use_zip, protocol):
    layer = torch.nn.GRU(2, 3)
    optimiser = torch.optim.Adam(layer.parameters())
    layer(torch.ones(4, 2))[0].sum().backward()
    optimiser.step()
    checkpoint = {
        "model": layer.state_dict(keep_vars=True),
        "version": torch.__version__,
        "torch": [torch.float16, torch.device("cpu"), torch.Size([2]), torch.get_rng_state()],
        "criterion": torch.nn.MSELoss(),
        "optimiser": optimiser.state_dict(),
        "scheduler": torch.optim.lr_scheduler.MultiStepLR(optimiser, [3]).state_dict(),
        "numpy": [np.float32(1), np.str_("a"), np.eye(2), np.random.default_rng(0)],
        "times": [datetime.datetime.now(zoneinfo.ZoneInfo("UTC")), datetime.timedelta(1)],
        "paths": [tmp_path, PureWindowsPath("C:/data")],
        "numbers": [Fraction(1, 3), decimal.Decimal(1), 1j, 2**70, range(3), uuid.UUID(int=1)],
        "containers": [collections.defaultdict(list, a=[1]), collections.deque([1]), {1}, b"a"],
        "objects": [types.SimpleNamespace(a=1), Config(None), Activation.RELU, len, Config],
    }
    path = tmp_path / "checkpoint.pt"
    torch.save(checkpoint, path, pickle_protocol=protocol, _use_new_zipfile_serialization=use_zip)
    assert_same_states(pb.read_network(path), pb.from_torch(layer))


@pytest.mark.parametrize("suffix", ["pt", "legacy"])
@pytest.mark.parametrize("function", [os.mkdir, Path.touch])
def test_function_in_a_checkpoint_is_not_called(torch, read_tensors, tmp_path, suffix, function):
    marker = tmp_path / "marker"
    checkpoint = {"model": torch.nn.GRU(2, 3).state_dict(), "x": FunctionCall(function, marker)}
    with pytest.raises(pb.InputError, match=f"calls the function .*{function.__name__}"):
        read_tensors(checkpoint, suffix)
    assert not marker.exists()


@pytest.mark.parametrize("suffix", ["pt", "legacy"])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_tensor_views_and_layouts_are_decoded(torch, read_tensors, suffix):
    base = torch.randn(20, 20)
    annotated = base[:6, :6].clone()
    annotated.comment = "a Python attribute"
    masked = base[:6, :6] * (base[:6, :6] > 0)
    views = [base[3:9, 1:13:2], base[:6, :6].T, base[0, :6].expand(6, 6), annotated]
    views += [torch.complex(masked, masked).conj().imag.clone(), torch._neg_view(masked)]
    views += [masked.to_sparse(), masked.to_sparse_csr(), masked.to_sparse_csc()]
    views += [masked.to_sparse_bsr((2, 2)), masked.bfloat16().to_sparse()]
    for W in views:
        system = read_tensors({"W": W, "W_in": base[:6, :2]}, suffix)
        np.testing.assert_array_equal(system.W, W.to_dense().double().resolve_neg())


def test_checkpoint_is_read_without_torch(torch, tmp_path):
    torch.save(torch.nn.GRU(2, 3).state_dict(), path := tmp_path / "gru.pt")
    script = "import sys, pullback; pullback.read_network(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert "torch" not in modules


@pytest.fixture
def read_with_config(torch, read_tensors):
    """Read a model with an RNN at `encoder.core` and two feedforward layers."""
    nn = torch.nn
    encoder = nn.ModuleDict({"core": nn.RNN(2, 3)})
    model = nn.ModuleDict({"encoder": encoder, "net": nn.Linear(3, 5), "top": nn.Linear(5, 1)})
    return lambda config: read_tensors({"state_dict": model.state_dict(), "config": config})


RELU = {"nonlinearity": "relu"}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"head": RELU}, "tanh"),
        ({"top": RELU}, "tanh"),
        ({"net": {"activation": "ReLU"}}, "tanh"),
        ({"mlp_nonlinearity": "relu"}, "tanh"),
        ({"init": RELU}, "tanh"),
        ({"decoder": RELU}, "tanh"),
        ({"layers": [{"type": "RNN"}, {"type": "Linear", **RELU}]}, "tanh"),
        ({"core": {"nonlinearity": "tanh"}, "unrelated": RELU}, "tanh"),
        ({"activation": "gelu"}, "tanh"),
        ({"core": RELU, "head": {"nonlinearity": "tanh"}}, "relu"),
        ({"head": RELU, "core": RELU}, "relu"),
        ({"encoder": RELU}, "relu"),
        ({"rnn": {"activation": "ReLU"}}, "relu"),
        ({"rnnNonlinearity": "relu"}, "relu"),
        ({"rnn_type": "RNN_RELU"}, "relu"),
        ({"layers": [{"type": "torch.nn.RNN", **RELU}]}, "relu"),
        ({"rnn": Config(Activation.RELU)}, "relu"),
    ],
)
def test_activation_comes_only_from_the_recurrent_layer(read_with_config, config, expected):
    assert read_with_config(config).cell == expected


@pytest.mark.parametrize("config", [RELU, {"unrelated": RELU}, {"layers": [RELU]}])
def test_activation_of_unknown_owner_is_refused(read_with_config, config):
    with pytest.raises(pb.InputError, match=r"nonlinearity' is relu, .* --activation"):
        read_with_config(config)


def test_ignored_activation_is_named_in_the_notes(read_with_config):
    assert "another layer: 'config.head.nonlinearity'" in read_with_config({"head": RELU}).notes[-1]


def test_each_recurrent_layer_takes_its_own_activation(torch, read_tensors):
    model = torch.nn.ModuleDict({"rnn1": torch.nn.RNN(2, 3), "rnn2": torch.nn.RNN(3, 3)})
    checkpoint = {"model": model.state_dict(), "config": {"rnn2": RELU}}
    assert read_tensors(checkpoint, layer="rnn1").cell == "tanh"
    assert read_tensors(checkpoint, layer="rnn2").cell == "relu"


def test_each_reservoir_takes_its_own_activation(read_arrays):
    structs = {"a": PLAIN, "b": PLAIN | {"activation": "relu"}, "readout": {"activation": "relu"}}
    assert read_arrays(structs, "mat", layer="a").activation == "tanh"
    assert read_arrays(structs, "mat", layer="b").activation == "relu"


def test_tensor_in_the_config_is_not_taken_for_a_layer(torch, read_with_config):
    assert read_with_config({"class_weights": torch.ones(3), "rnn": RELU}).cell == "relu"


@pytest.mark.parametrize("suffix", ["pt", "legacy"])
def test_corrupt_checkpoint_is_refused_or_read(torch, read_tensors, tmp_path, suffix):
    read_tensors({"model": torch.nn.GRU(2, 3).state_dict()}, suffix)
    raw, rng = (path := tmp_path / f"net.{suffix}").read_bytes(), np.random.default_rng(0)
    refusal_count = 0
    for index in rng.integers(len(raw), size=300):
        path.write_bytes(raw[:index] + bytes([raw[index] ^ 1]) + raw[index + 1 :])
        try:
            assert pb.read_network(path).units == 3
        except pb.InputError:
            refusal_count += 1
    assert refusal_count > 0
