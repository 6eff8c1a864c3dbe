"""GRU and LSTM layers compared with torch, and conversion and loading of networks."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.io import loadmat, savemat
from timing import compare_with_peers
from workloads import build_network, describe_network, select_cases, simulate_lorenz

import pullback as pb
from pullback._dynamics.lyapunov import WASHOUT_FRACTION

UNITS = 64
SHAPES = ((13, 1), (301, 1), (47, 2))  # units and layers; no multiple of the SIMD width
SIZES = (13, 101, 1009)  # units
JACOBIAN_METHODS = {
    "autograd and QR": torch.autograd.functional.jacobian,
    "`torch.func.jacrev` and QR": lambda step, x: torch.func.jacrev(step)(x),
}


def run_benchmarks(size_divisor):
    torch.set_num_threads(1)  # A second thread only slows steps this small.
    u = simulate_lorenz(20_000 // size_divisor) / 20
    yield from benchmark_typical_layers(u, size_divisor)
    for kind, shape in product(("GRU", "LSTM"), SHAPES if size_divisor == 1 else SHAPES[-1:]):
        yield benchmark_drive(build_torch_layer(kind, *shape), u[::2], torch.float32)
    with tempfile.TemporaryDirectory() as directory:
        for units in select_cases(SIZES, size_divisor):
            yield from benchmark_conversions(units)
            yield from benchmark_files(units, Path(directory))


def build_torch_layer(kind, units, depth=1):
    torch.manual_seed(0)
    return getattr(torch.nn, kind)(3, units, depth).requires_grad_(False)


def benchmark_drive(layer, u, dtype):
    """Compare the top layer's hidden state, which is all that torch returns."""
    net, signal = pb.from_torch(layer.to(dtype)), torch.tensor(u, dtype=dtype)[:, None]
    top_layer = slice((net.depth - 1) * net.units, net.depth * net.units)
    size = f"{net.depth} layers of " * (net.depth > 1) + f"{net.units} units"
    return compare_with_peers(
        f"`drive`, a step: {net.cell.upper()} of {size}, {len(u):,} steps",
        lambda: pb.drive(net, u)[:, top_layer],
        {str(dtype).replace(".", " "): lambda: layer(signal)[0][:, 0].numpy()},
        tolerance=100 * torch.finfo(dtype).eps,
        target=2,
        step_count=len(u),
    )


def benchmark_conversions(units):
    layer = build_torch_layer("LSTM", units)
    yield compare_with_peers(
        f"`from_torch`: LSTM of {units:,} units", partial(pb.from_torch, layer), {}
    )
    copy = pb.from_torch(layer)
    build = partial(pb.Layers, "lstm", copy.W, copy.W_in)
    yield compare_with_peers(f"`Layers`: LSTM of {units:,} units", build, {})
    for density in (1, 0.1):
        net, name = build_network(units, density), describe_network(units, density)
        node = pb.to_reservoirpy(net)
        yield compare_with_peers(f"`ESN`: {name}", partial(pb.ESN, net.W, net.W_in), {})
        yield compare_with_peers(f"`to_reservoirpy`: {name}", partial(pb.to_reservoirpy, net), {})
        yield compare_with_peers(
            f"`from_reservoirpy`: {name}", partial(pb.from_reservoirpy, node), {}
        )


def benchmark_files(units, directory):
    """The peers only load the arrays."""
    net, tensors = build_network(units, 1), build_torch_layer("GRU", units).state_dict()
    np.savez(directory / "net.npz", W=net.W, W_in=net.W_in)
    savemat(directory / "net.mat", {"W": net.W, "W_in": net.W_in})
    torch.save(tensors, directory / "net.pt")
    safetensors.torch.save_file(tensors, directory / "net.safetensors")
    for kind, library, load, key in (
        ("npz", "NumPy", np.load, "W"),
        ("mat", "SciPy", loadmat, "W"),
        ("pt", "torch", torch.load, "weight_hh_l0"),
        ("safetensors", "safetensors", safetensors.torch.load_file, "weight_hh_l0"),
    ):
        path = directory / f"net.{kind}"
        yield compare_with_peers(
            f"`read_network`: {'ESN' if key == 'W' else 'GRU'} of {units:,} units, {kind}",
            lambda path=path: pb.read_network(path).W,
            {library: lambda load=load, path=path, key=key: np.asarray(load(path)[key], float)},
        )


def benchmark_typical_layers(u, size_divisor):
    for kind in ("GRU", "LSTM"):
        layer = build_torch_layer(kind, UNITS)
        net = pb.from_torch(layer)
        for dtype, series in ((torch.float32, u[::4]), (torch.float32, u), (torch.float64, u)):
            yield benchmark_drive(layer, series, dtype)
        short_input = u[: 200 // min(size_divisor, 2)]
        for k in (5, net.states):
            peer_calls = {
                name: partial(compute_torch_exponents, layer, short_input, k, method)
                for name, method in JACOBIAN_METHODS.items()
            }
            yield compare_with_peers(
                f"Conditional exponents, a step: {kind}, {k} of {net.states}",
                lambda net=net, k=k, short_input=short_input: (
                    pb.lyapunov_spectrum(net, short_input, k=k).exponents
                ),
                peer_calls,
                tolerance=30 / len(short_input),  # The initial frames differ.
                target=20,
                baseline="autograd and QR",
                step_count=len(short_input),
            )


def compute_torch_exponents(layer, u, k, differentiate):
    is_lstm = isinstance(layer, torch.nn.LSTM)
    cell = (torch.nn.LSTMCell if is_lstm else torch.nn.GRUCell)(3, UNITS).double()
    cell.load_state_dict({name[:-3]: value for name, value in layer.state_dict().items()})
    cell.requires_grad_(False)

    def step_cell(u_t, x):
        return torch.cat(cell(u_t, x.chunk(2))) if is_lstm else cell(u_t, x)

    x = torch.zeros(UNITS * (1 + is_lstm), dtype=torch.float64)
    frame, growth = torch.linalg.qr(torch.randn(len(x), k, dtype=torch.float64))[0], []
    for u_t in torch.tensor(u):
        jacobian, x = differentiate(partial(step_cell, u_t), x), step_cell(u_t, x)
        frame, r_factor = torch.linalg.qr(jacobian @ frame)
        growth.append(r_factor.diagonal().abs().log().numpy())
    return np.sort(np.mean(growth[int(WASHOUT_FRACTION * len(u)) :], axis=0))[::-1]
