"""Imports from torch, compared with torch's own results."""

import functools
import warnings

import numpy as np
import pytest

import pullback as pb

U = np.random.default_rng(0).normal(size=(60, 3))
LAYER_SETTINGS = [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {}), ("LSTM", {})]


@pytest.fixture
def torch(optional):
    module = optional("torch")
    module.manual_seed(0)
    return module


def compute_final_state(torch, layer, x, u):
    """Return torch's flattened state after the rows of `u`."""
    parts = x.reshape(-1, layer.num_layers, layer.hidden_size)
    state = layer(u, tuple(parts) if len(parts) == 2 else parts[0])[1]
    return torch.cat(state if len(parts) == 2 else [state]).flatten()


def compute_outputs(torch, layer):
    return layer(torch.tensor(U))[0].detach().numpy()


@pytest.mark.parametrize(("class_name", "settings"), LAYER_SETTINGS)
@pytest.mark.parametrize(("depth", "units", "bias"), [(1, 64, True), (3, 7, True), (2, 33, False)])
def test_states_and_jacobians_match(torch, class_name, settings, depth, units, bias):
    layer = getattr(torch.nn, class_name)(3, units, depth, bias=bias, **settings).double()
    system = pb.from_torch(layer)
    x = np.random.default_rng(1).uniform(-1, 1, system.states)
    states, initial_state, u = pb.drive(system, U, x0=x), torch.tensor(x), torch.tensor(U)
    for n in (0, 1, 59):
        expected = compute_final_state(torch, layer, initial_state, u[: n + 1]).detach()
        np.testing.assert_allclose(states[n], expected, rtol=0, atol=1e-13)
    state_jacobian, input_jacobian = torch.autograd.functional.jacobian(
        lambda x, u: compute_final_state(torch, layer, x, u),
        (torch.tensor(states[4]), u[5:6]),
        vectorize=True,
    )
    np.testing.assert_allclose(system.linearise(x, U[:6])[1].dense()[5], state_jacobian, atol=1e-13)
    np.testing.assert_allclose(
        system.input_jacobians(x, U[:6])[5], input_jacobian[:, 0], atol=1e-13
    )


@pytest.mark.parametrize(("class_name", "settings"), LAYER_SETTINGS)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_cells_of_any_float_type(torch, class_name, settings, dtype):
    cell = getattr(torch.nn, f"{class_name}Cell")(3, 5, dtype=getattr(torch, dtype), **settings)
    system, state = pb.from_torch(cell), None
    for row in torch.tensor(U):
        state = cell.double()(row, state)
    expected = torch.cat(state) if class_name == "LSTM" else state
    np.testing.assert_allclose(pb.drive(system, U)[-1], expected.detach(), atol=1e-13)


def test_dropout_is_disabled_and_weights_are_copied(torch):
    layer = torch.nn.GRU(3, 4, 2, dropout=0.5, batch_first=True).double()
    system = pb.from_torch(layer)
    assert layer.training
    assert "Dropout" in system.notes[0]
    expected = compute_outputs(torch, layer.eval())
    layer.weight_hh_l0.data.zero_()
    np.testing.assert_allclose(pb.drive(system, U)[:, 4:], expected, atol=1e-13)


@pytest.mark.parametrize("method", ["orthogonal", "spectral_norm", "old weight_norm", "pruned"])
def test_parametrised_weights_are_recomputed(torch, optional, method):
    layer, utils = torch.nn.GRU(3, 4).double(), torch.nn.utils
    if method == "pruned":
        optional("torch.nn.utils.prune").l1_unstructured(layer, "weight_hh_l0", 0.5)
    elif method == "old weight_norm":
        with warnings.catch_warnings(action="ignore"):
            utils.weight_norm(layer, "weight_hh_l0")
    else:
        getattr(utils.parametrizations, method)(layer, "weight_hh_l0")
    for parameter in layer.parameters():  # as an optimiser would, after the last forward pass
        parameter.data *= 1.1
    states = pb.drive(pb.from_torch(layer), U)
    np.testing.assert_allclose(states, compute_outputs(torch, layer.eval()), atol=1e-13)


def test_the_layer_of_a_larger_model(torch):
    nn = torch.nn
    model = nn.ModuleDict({"embed": nn.Linear(1, 3), "rnn": nn.GRU(3, 4), "head": nn.Linear(4, 3)})
    system = pb.from_torch(nn.DataParallel(model.double()))
    np.testing.assert_allclose(
        pb.drive(system, U), compute_outputs(torch, model["rnn"]), atol=1e-13
    )
    assert "'module.embed', 'module.head'" in system.notes[0]
    assert "'module.embed' may act on the input" in system.notes[1]
    assert "head" not in system.notes[1]
    model["other"] = nn.LSTMCell(4, 2)
    with pytest.raises(pb.InputError, match="2 recurrent layers, 'rnn', 'other'"):
        pb.from_torch(model)
    assert pb.from_torch(model, layer="other").cell == "lstm"


def test_unsupported_modules_are_refused(torch):
    class Damped(torch.nn.GRUCell):
        def forward(self, u, h=None):
            return super().forward(u, h) / 2

    nan_layer = torch.nn.GRU(3, 4)
    nan_layer.weight_hh_l0.data[2, 1] = np.nan
    for module, cause in [
        (torch.nn.GRU(3, 4, bidirectional=True), "bidirectional"),
        (torch.nn.LSTM(3, 4, proj_size=2), "projected"),
        (torch.nn.Linear(3, 4), "Linear holds no RNN"),
        (torch.nn.GRU(3, 4, device="meta"), "meta"),
        (torch.nn.RNN(3, 4, dtype=torch.complex64), "real floats"),
        (torch.nn.GRU(3, 4).state_dict(), "read_network"),
        (Damped(3, 4), "forward of its own"),
        (nan_layer, "weight_hh_l0 has NaN"),
    ]:
        with pytest.raises(pb.InputError, match=cause):
            pb.from_torch(module)


@pytest.mark.parametrize("class_name", ["GRU", "LSTM"])
def test_parallel_in_time_run_matches_torch(torch, class_name):
    layer = getattr(torch.nn, class_name)(3, 64).double().requires_grad_(False)
    u = np.random.default_rng(0).normal(size=(12_003, 3))
    states = pb.drive(system := pb.from_torch(layer), u)
    np.testing.assert_allclose(states[:, :64], layer(torch.tensor(u))[0], rtol=0, atol=1e-13)
    with pb.threads(1):
        np.testing.assert_array_equal(pb.drive(system, u), states)


ALL_CLASSES = ["RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell"]


def map_tensors(function, value):
    if isinstance(value, tuple):
        return tuple(map_tensors(function, item) for item in value)
    return function(value)


def add_output_hook(layer, function):
    layer.register_forward_hook(lambda _, __, result: map_tensors(function, result))


def add_input_hook(layer, function):
    layer.register_forward_pre_hook(lambda _, arguments: (function(arguments[0]), *arguments[1:]))


def wrap_forward(layer, function):
    forward = layer.forward
    layer.forward = lambda *arguments: map_tensors(function, forward(*arguments))


def override_forward(layer, function):
    base = type(layer)

    def forward(self, *arguments):
        return map_tensors(function, base.forward(self, *arguments))

    layer.__class__ = type("Subclass", (base,), {"forward": forward})


MODIFIERS = [add_output_hook, add_input_hook, wrap_forward, override_forward]


@pytest.mark.parametrize("class_name", ALL_CLASSES)
@pytest.mark.parametrize("modify", MODIFIERS)
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_modified_update_is_refused(torch, class_name, modify, dtype):
    layer = getattr(torch.nn, class_name)(3, 5, dtype=getattr(torch, dtype))
    modify(layer, lambda tensor: 0.98 * tensor)
    with pytest.raises(pb.InputError, match="does not compute torch's"):
        pb.from_torch(layer)


@pytest.mark.parametrize("class_name", ALL_CLASSES)
@pytest.mark.parametrize("modify", MODIFIERS)
def test_logging_does_not_prevent_the_import(torch, class_name, modify):
    layer, norms = getattr(torch.nn, class_name)(3, 5), []
    expected = pb.drive(pb.from_torch(layer), U)
    modify(layer, lambda tensor: norms.append(tensor.norm().item()) or tensor)
    np.testing.assert_array_equal(pb.drive(pb.from_torch(layer), U), expected)


@pytest.mark.parametrize(
    ("class_name", "modify", "function"),
    [
        ("GRU", add_input_hook, lambda u: u.clamp(-100, 100)),
        ("GRU", add_input_hook, lambda u: u.mul_(2)),
        ("GRU", add_input_hook, lambda u: u.flip(0)),
        ("GRU", add_input_hook, lambda u: u[:100]),
        ("GRUCell", add_input_hook, lambda u: u * (u.abs() > 0.005)),
        ("LSTMCell", add_output_hook, lambda x: x.clamp(-50, 50)),
        ("RNN", add_output_hook, lambda x: x + 1e-3 * x.clone().normal_()),
        ("RNNCell", add_output_hook, lambda x: x * np.nan),
    ],
)
def test_change_that_depends_on_amplitude_or_time_is_refused(torch, class_name, modify, function):
    modify(layer := getattr(torch.nn, class_name)(3, 5), function)
    with pytest.raises(pb.InputError, match="does not compute torch's"):
        pb.from_torch(layer)


def test_global_hook_is_refused(torch):
    register = torch.nn.modules.module.register_module_forward_hook
    with register(lambda _, __, result: -result), pytest.raises(pb.InputError, match="A hook"):
        pb.from_torch(torch.nn.GRUCell(3, 5))


def test_patched_class_is_refused(torch, monkeypatch):
    forward = torch.nn.GRU.forward
    patched = functools.wraps(forward)(lambda self, u, h=None: forward(self, 2 * u, h))
    monkeypatch.setattr(torch.nn.GRU, "forward", patched)
    with pytest.raises(pb.InputError, match="does not compute torch's gru update"):
        pb.from_torch(torch.nn.GRU(3, 5))


def test_forward_with_another_signature_is_refused(torch):
    layer = torch.nn.GRU(3, 5)
    layer.forward = lambda u, lengths: u
    with pytest.raises(pb.InputError, match=r"cannot be checked.*lengths"):
        pb.from_torch(layer)


@pytest.mark.parametrize(("initial", "assigned"), [("tanh", "relu"), ("relu", "tanh")])
def test_nonlinearity_assigned_later_follows_torch(torch, initial, assigned):
    layer = torch.nn.RNN(3, 5, nonlinearity=initial).double()
    cell = torch.nn.RNNCell(3, 5, nonlinearity=initial).double()
    layer.nonlinearity = cell.nonlinearity = assigned
    system = pb.from_torch(layer)
    np.testing.assert_allclose(pb.drive(system, U), compute_outputs(torch, layer), atol=1e-13)
    assert f"the layer computes {initial}" in system.notes[0]
    expected = cell(torch.tensor(U[0])).detach()
    np.testing.assert_allclose(pb.drive(pb.from_torch(cell), U)[0], expected, atol=1e-13)


@pytest.mark.parametrize(("class_name", "settings"), LAYER_SETTINGS)
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("batch_first", [False, True])
def test_chaotic_or_unstable_layer_is_imported(torch, class_name, settings, dtype, batch_first):
    layer = getattr(torch.nn, class_name)(3, 48, 2, batch_first=batch_first, **settings)
    layer = layer.to(getattr(torch, dtype)).requires_grad_(False)
    for parameter in layer.parameters():
        parameter *= 16
    np.testing.assert_array_equal(pb.from_torch(layer).W[1], layer.weight_hh_l1.double())


def test_subclass_with_an_equivalent_forward_is_imported(torch):
    class Explicit(torch.nn.RNNCell):
        def forward(self, u, h=None):
            h = u.new_zeros(len(u), self.hidden_size) if h is None else h
            return (
                h @ self.weight_hh.T + self.bias_hh + u @ self.weight_ih.T + self.bias_ih
            ).tanh()

    cell = Explicit(3, 5).double()
    expected = cell(torch.tensor(U[:1])).detach()
    np.testing.assert_allclose(pb.drive(pb.from_torch(cell), U[:1]), expected, atol=1e-13)


def test_probes_restore_the_module_and_the_rng_state(torch):
    def update_state(layer, _):
        layer.call_count += 1
        layer.history.append(torch.rand(1))
        layer.weight_hh_l0.data *= 0.99

    layer = torch.nn.GRU(3, 4, 2, dropout=0.5)
    layer.register_buffer("call_count", torch.zeros(()))
    layer.history = []
    layer.register_forward_pre_hook(update_state)
    weights, rng_state = layer.weight_hh_l0.detach().clone(), torch.get_rng_state()
    with pytest.raises(pb.InputError, match="does not compute"):
        pb.from_torch(layer)
    assert layer.training
    assert layer.history == []
    assert layer.call_count == 0
    assert torch.equal(layer.weight_hh_l0, weights)
    assert torch.equal(torch.get_rng_state(), rng_state)


def test_import_between_forward_and_backward_keeps_the_graph(torch):
    layer = torch.nn.GRU(3, 4).double()
    loss = layer(torch.tensor(U))[0].sum()
    (expected,) = torch.autograd.grad(loss, layer.weight_hh_l0, retain_graph=True)
    pb.from_torch(layer)
    loss.backward()
    assert torch.equal(layer.weight_hh_l0.grad, expected)


@pytest.mark.parametrize("context", ["autocast", "inference_mode"])
def test_import_inside_a_torch_context(torch, context):
    with torch.autocast("cpu") if context == "autocast" else torch.inference_mode():
        layer = torch.nn.LSTM(3, 4)
        system = pb.from_torch(layer)
    np.testing.assert_array_equal(system.W[0], layer.weight_hh_l0.detach())


def build_looping_model(torch, *, leak=1.0, input_scale=1.0):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.head = torch.nn.GRUCell(3, 4), torch.nn.Linear(4, 1)

        def forward(self, rows):
            state = rows.new_zeros(rows.shape[1], 4)
            for row in rows:
                state = (1 - leak) * state + leak * self.cell(input_scale * row, state)
            return self.head(state)

    return Model()


def test_model_that_changes_the_state_between_calls_is_refused(torch):
    with pytest.raises(pb.InputError, match="Model changes the states of its GRUCell"):
        pb.from_torch(build_looping_model(torch, leak=0.3))


@pytest.mark.parametrize(("input_scale", "has_note"), [(1.0, False), (2.0, True)])
def test_model_that_transforms_the_input_gets_a_note(torch, input_scale, has_note):
    notes = pb.from_torch(build_looping_model(torch, input_scale=input_scale)).notes
    assert ("transforms its input" in notes[-1]) == has_note


@pytest.mark.parametrize("class_name", ["GRU", "LSTMCell"])
@pytest.mark.parametrize("modify", [add_output_hook, add_input_hook, wrap_forward])
def test_wrapper_that_changes_the_result_is_refused(torch, class_name, modify):
    wrapper = torch.nn.Sequential(getattr(torch.nn, class_name)(3, 4))
    assert pb.from_torch(wrapper).units == 4
    modify(wrapper, lambda tensor: tensor / 2)
    with pytest.raises(pb.InputError, match="Sequential changes the states"):
        pb.from_torch(wrapper)


def test_wrapper_that_only_loops_over_time_is_imported(torch):
    class Loop(torch.nn.Sequential):
        def forward(self, rows):
            state = None
            return torch.stack([state := self[0](row, state) for row in rows])

    model = Loop(torch.nn.GRUCell(3, 4)).double()
    expected = model(torch.tensor(U)).detach()
    np.testing.assert_allclose(pb.drive(pb.from_torch(model), U), expected, atol=1e-13)


def test_hook_that_logs_gradients_does_not_prevent_the_import(torch):
    layer = torch.nn.GRU(3, 4).double()
    layer.register_forward_hook(lambda _, __, result: result[0].retain_grad())
    states = pb.drive(pb.from_torch(layer), U)
    np.testing.assert_allclose(states, compute_outputs(torch, layer), atol=1e-13)
