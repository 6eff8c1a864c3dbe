"""`pullback diagnose`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from .._core.errors import InputError
from .._core.formatting import format_count, quote_names
from .._core.progress import report_stage
from . import console
from .options import DEFAULT_OPTIONS, Options

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .._io.recording import Recording
    from .._systems.base import System


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    network: Path | None = None
    """Your own network: a pullback model, a .npz or .mat file holding W and W_in, or a torch state
    dict (.pt or .safetensors). It receives the signal unchanged."""
    layer: str | None = None
    """The recurrent layer to take, if the state dict has several."""
    activation: str | None = None
    """The units' activation, if the file does not record it: tanh (the default), relu, sigmoid or
    identity."""

    def load_network(self) -> System | None:
        """Load the network, if one was named. Its `notes` list assumptions and omissions."""
        if self.network is None:
            if self.layer is not None or self.activation is not None:
                raise InputError("--layer and --activation describe a file given by --network")
            return None
        from .._io.models.networks import read_network

        return read_network(self.network, layer=self.layer, activation=self.activation)


NO_NETWORK = NetworkOptions()


def run_command(
    source: str,
    /,
    *others: str,
    out: Path | None = None,
    margin: float = 0.1,
    exponents: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    model: Path | None = None,
    network: NetworkOptions = NO_NETWORK,
    options: Options = DEFAULT_OPTIONS,
) -> None:
    """Test a network for generalized synchronization and embedding, or find one that passes.

    Generalized synchronization (the echo state property) means that the input alone determines the
    state. An embedding is a one-to-one copy of the input's attractor.

    Parameters
    ----------
    source
        A recording, or one of lorenz, rossler, henon, cat_map, logistic, lorenz96 and
        mackey_glass.
    others
        Further recordings of the same system, each a trajectory of its own.
    out
        A directory for report.html and result.json.
    margin
        The relative difference in dimension that still counts as faithful.
    exponents
        The signal's whole Lyapunov spectrum, as in 0.906,0,-14.57: per unit of time if the time
        step is known, and otherwise per step.
    model
        A model from `pullback tune`, from which to take that spectrum.
    """
    if model and exponents is not None:
        raise InputError(f"give --exponents {exponents} or --model {model}, not both")
    files = console.check_output_paths(out, "report.html", "result.json")
    values: ArrayLike | None = None if exponents is None else _parse_exponents(exponents)
    with console.track_execution(options.jobs), console.report_compilation():
        from .._diagnosis.diagnose import diagnose
        from .._inputs.sources import compute_known_exponents
        from .._inputs.validation import as_recording
        from .._report.terminal import summarise_diagnosis

        system = network.load_network()
        # Validate first, so that an error is the only message and no exponents are computed.
        series = as_recording(options.read_recording(source, *others))
        console.print_note(f"Read {series}")
        if system is not None:
            for note in system.notes:
                console.print_note(note)
            _check_channels(system, series, network.network)
        if model:
            from .._forecasting.recording_forecast import compute_learned_spectrum

            values = compute_learned_spectrum(model, series, options.seed)
        if values is None and not others:
            values = compute_known_exponents(source, series.dt, options.seed)
        result = diagnose(series, system, input_exponents=values, margin=margin, rng=options.seed)
        result.provenance["options"]["network"] = network.network and str(network.network)
        document = result.to_dict()
        if files:
            with report_stage("Drawing the report"):
                from .._report.html import render_template

                command = console.format_command()
                html = render_template("diagnosis.html", diagnosis=result, command=command)
                console.save_files(files, html, document)
    console.print_result(document if options.json else summarise_diagnosis(result), files)


def _check_channels(system: System, recording: Recording, file: Path | None) -> None:
    if not system.inputs:
        raise InputError(f"{file} takes no input, so no signal can drive it")
    if system.inputs == len(recording.names):
        return
    advice = "Choose its inputs with --column, once for each, in the order that it takes them"
    if system.inputs > len(recording.names):
        advice += "; a column that you name is kept even if it is constant or only noise"
    expected, names = format_count(system.inputs, "input channel"), recording.names
    actual = f"{len(names)} ({quote_names(names)})"
    raise InputError(f"{file} takes {expected}, but {recording.source} gives {actual}. {advice}")


def _parse_exponents(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--exponents must be comma-separated numbers, got {text!r}") from None
