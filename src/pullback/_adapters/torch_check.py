"""Check that calling a torch module gives the dynamics that were imported from it.

The reference is the imported update, run by torch's own operator in the module's dtype and on its
device. An unmodified layer then agrees even if it is chaotic or in half precision, where a float64
reference would need a tolerance wide enough to hide a hook.
"""

import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.errors import InputError
from .._systems.networks.layers import Layers
from .probing import STEP_COUNT, generate_probes, preserve_attributes

TOLERANCE_IN_EPSILONS = 64
MAX_TOLERANCE = 1e-3  # relative to the state; it applies in half precision
MIN_STEP_COUNT, MAX_WEIGHT_STEPS = 16, 10**8  # Large layers get shorter probes.
_OPERATORS = {"tanh": "rnn_tanh", "relu": "rnn_relu", "gru": "gru", "lstm": "lstm"}


@contextmanager
def isolate_module(torch: Any, model: Any, layer: Any) -> Iterator[None]:
    """Run `model` in eval mode, then restore its attributes, tensors and torch's RNG state."""
    tensors = [*layer.parameters(), *model.buffers()]
    tensors = [t for t in tensors if not (torch.nn.parameter.is_lazy(t) or t.is_meta)]
    snapshots = [(tensor, tensor.data, tensor.detach().clone()) for tensor in tensors]
    with preserve_attributes(model.modules()), ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(torch.no_grad())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        for device in {tensor.device for tensor in tensors}:
            if torch.amp.is_autocast_available(device.type):
                stack.enter_context(torch.autocast(device.type, enabled=False))
            if device.type != "cpu":
                stack.enter_context(torch.random.fork_rng([device], device_type=device.type))
        if "torch._dynamo" in sys.modules:  # Do not compile for the probes' shapes.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        try:
            model.eval()
            yield
        finally:
            for tensor, data, values in snapshots:
                if data.layout == torch.strided and not torch.equal(data, values):
                    with torch.inference_mode(data.is_inference()):
                        data.copy_(values)
                if tensor.layout == torch.strided and tensor.data_ptr() != data.data_ptr():
                    tensor.data = data


def call_layer(layer: Any, *arguments: Any) -> Any:
    """Call `layer` with its hooks; an exception from the user's code becomes an `InputError`."""
    try:
        with suppress(RuntimeError):
            return layer(*arguments)
        with sys.modules["torch"].enable_grad():  # A hook that logs gradients needs a graph.
            return layer(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"the import cannot be checked: {type(layer).__name__} must accept (input) and "
            f"(input, state), but raised {error!r:.200}. Use a plain layer, or write the step "
            "as a Map"
        ) from error


class ImportCheck:
    """Probes for one recurrent layer. Use it inside `isolate_module`."""

    def __init__(self, torch: Any, layer: Any, tensors: Mapping[str, Any], system: Layers) -> None:
        self.torch, self.layer, self.system = torch, layer, system
        self.is_cell = isinstance(layer, torch.nn.RNNCellBase)
        self.batch_first = not self.is_cell and bool(layer.batch_first)
        self.weights = list(tensors.values())
        weight_count = sum(tensor.numel() for tensor in self.weights)
        step_count = min(max(MAX_WEIGHT_STEPS // weight_count, MIN_STEP_COUNT), STEP_COUNT)
        hidden_count = system.depth * system.units
        is_unbounded = (np.arange(system.states) >= hidden_count) | (system.cell == "relu")
        probes = generate_probes(step_count, system.inputs, system.region, is_unbounded)
        self.inputs, states = (torch.from_numpy(array).to(self.weights[0]) for array in probes)
        # (run, state) to h and c, each (layer, run, unit)
        states = states.reshape(len(states), -1, system.depth, system.units).permute(1, 2, 0, 3)
        self.initial_states = [(s[0] if self.is_cell else s).contiguous() for s in states]

    def check_layer(self) -> None:
        """Raise `InputError` unless the layer computes the imported update."""
        # All references come first, because a hook may change the weights in place.
        for arguments, expected in list(self._generate_calls()):
            actual = call_layer(self.layer, *self._clone_tensors(arguments))
            if mismatch := self._describe_mismatch(actual, expected, arguments[0]):
                raise InputError(
                    f"{type(self.layer).__name__} does not compute torch's {self.system.cell} "
                    f"update from its weights: {mismatch}. A hook, or a forward of its own, "
                    "changes the update: remove it, or write the step as a Map"
                )

    def check_model(self, model: Any) -> list[str]:
        """Raise `InputError` if `model` alters the layer's state; return notes on its input."""
        if any(map(self.torch.nn.parameter.is_lazy, model.parameters())):
            return []  # A call would initialise them.
        if len(list(model.parameters())) == len(list(self.layer.parameters())):
            self._check_wrapper(model)
        signal = self.inputs[:MIN_STEP_COUNT]
        signal = signal.transpose(0, 1) if self.batch_first else signal
        calls, _ = self._record_calls(model, (signal,))
        for (_, _, result), (inputs, state, _) in pairwise(calls):
            previous_state = result if self.is_cell else result[1]
            if self._have_same_shapes(state, previous_state):
                self._check_model_result(model, state, previous_state, inputs)
        received = calls[0][0] if calls else None
        if self.torch.is_tensor(received) and not self.torch.isin(received, signal).all():
            return [
                "The model transforms its input before the recurrent layer: give the signal that "
                "the layer receives."
            ]
        return []

    def _check_wrapper(self, model: Any) -> None:
        """Check a model that has no parameters of its own and forwards each call to the layer."""
        for arguments, expected in self._generate_calls():
            calls, actual = self._record_calls(model, arguments)
            if len(calls) != 1 or not self._have_same_shapes(calls[0][0], arguments[0]):
                return
            for candidate in (expected, expected[0]) if isinstance(expected, tuple) else [expected]:
                if self._have_same_shapes(actual, candidate):
                    self._check_model_result(model, actual, candidate, arguments[0])

    def _check_model_result(self, model: Any, actual: Any, expected: Any, inputs: Any) -> None:
        if mismatch := self._describe_mismatch(actual, expected, inputs):
            raise InputError(
                f"{type(model).__name__} changes the states of its {type(self.layer).__name__}: "
                f"{mismatch}. Write its step as a Map, or pass the layer itself to import it alone"
            )

    def _record_calls(self, model: Any, model_arguments: Any) -> tuple[list[Any], Any]:
        """Return the (input, state, result) of each call of the layer, and the model's result."""
        calls = []

        def record_call(_: Any, arguments: Any, keywords: Any, result: Any) -> None:
            inputs = arguments[0] if arguments else keywords.get("input")
            state = arguments[1] if len(arguments) > 1 else keywords.get("hx")
            calls.append(self._clone_tensors((inputs, state, result)))

        with self.layer.register_forward_hook(record_call, with_kwargs=True):
            try:
                return calls, model(*self._clone_tensors(model_arguments))
            except Exception:  # A model may require other arguments.
                return [], None

    def _generate_calls(self) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """Yield the arguments of each probe call, and its expected result."""
        state = tuple(self.initial_states) if self.system.cell == "lstm" else self.initial_states[0]
        zeros = [self.torch.zeros_like(tensor) for tensor in self.initial_states]
        zero_state = tuple(zeros) if self.system.cell == "lstm" else zeros[0]
        if self.is_cell:
            operator = getattr(self.torch, f"{_OPERATORS[self.system.cell]}_cell")
            yield (self.inputs[0],), operator(self.inputs[0], zero_state, *self.weights)
            for row in self.inputs:
                yield (row, state), (state := operator(row, state, *self.weights))
            return
        for step_count in (1, len(self.inputs)):
            inputs = self.inputs[:step_count]
            inputs = inputs.transpose(0, 1).contiguous() if self.batch_first else inputs
            yield (inputs,), self._run_sequence(inputs, zero_state)
            yield (inputs, state), self._run_sequence(inputs, state)

    def _run_sequence(self, inputs: Any, state: Any) -> Any:
        operator, depth = getattr(self.torch, _OPERATORS[self.system.cell]), self.system.depth
        options = {"num_layers": depth, "batch_first": self.batch_first, "bidirectional": False}
        options |= {"has_biases": len(self.weights) == 4 * depth, "dropout": 0.0, "train": False}
        output, *final_states = operator(inputs, state, self.weights, **options)
        return output, tuple(final_states) if self.system.cell == "lstm" else final_states[0]

    def _describe_mismatch(self, actual: Any, expected: Any, inputs: Any) -> str | None:
        if not self._have_same_shapes(actual, expected):
            shapes = [_get_shapes(result) for result in (expected, actual)]
            return f"expected a result of shapes {shapes[0]}, got {shapes[1]!s:.200}"
        epsilon = self.torch.finfo(self.weights[0].dtype).eps
        # Rounding in a pre-activation grows with the input.
        input_scale = max(1.0, float(inputs.abs().max())) if self.torch.is_tensor(inputs) else 1.0
        tolerance = min(TOLERANCE_IN_EPSILONS * epsilon * input_scale**0.5, MAX_TOLERANCE)
        for pair in zip(_list_leaves(actual), _list_leaves(expected), strict=True):
            actual_values, expected_values = (tensor.detach().cpu().double() for tensor in pair)
            scale = expected_values.abs().amax(dim=-1, keepdim=True).clamp(min=1)
            errors = (actual_values - expected_values).abs() / scale
            # An unstable ReLU layer overflows in both.
            errors = errors.where(scale.isfinite(), 0).nan_to_num(nan=np.inf, posinf=np.inf)
            if (error := float(errors.max())) > tolerance:
                measured = f"on probe inputs the relative error is {error:.2g}"
                return f"{measured}, and the tolerance is {tolerance:.1g}"
        return None

    def _have_same_shapes(self, first: Any, second: Any) -> bool:
        are_tensors = all(map(self.torch.is_tensor, _list_leaves((first, second))))
        return are_tensors and _get_shapes(first) == _get_shapes(second)

    def _clone_tensors(self, value: Any) -> Any:
        """Copy nested tensors, which a hook may modify in place."""
        if type(value) in (tuple, list):
            return tuple(map(self._clone_tensors, value))
        return value.clone() if self.torch.is_tensor(value) else value


def _list_leaves(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in _list_leaves(item)]
    return [value]


def _get_shapes(value: Any) -> list[Any]:
    leaves = _list_leaves(value)
    return [tuple(leaf.shape) if hasattr(leaf, "shape") else type(leaf).__name__ for leaf in leaves]
