"""The pullback model format."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import pullback as pb
from pullback._io.models.archive import deserialise_model, serialise_model

STORED = Path(__file__).parent / "stored"
U = np.sin(np.arange(40.0))[:, None]


def generate_weights(*shape):
    """Return weights that do not depend on a random generator's version."""
    return (np.arange(np.prod(shape)).reshape(shape) * 7 % 11 - 5) / 16


MODELS = {
    "esn": pb.ESN(
        sparse.csr_array(np.triu(generate_weights(4, 4), -1)),
        generate_weights(4, 1),
        bias=generate_weights(4),
        leak=0.75,
        activation="sigmoid",
        W_fb=generate_weights(4, 2),
        W_out=generate_weights(2, 4),
        output_activation="tanh",
        notes=["Ångström"],
    ),
    "lstm": pb.Layers(
        "lstm",
        generate_weights(2, 8, 2),
        [generate_weights(8, 1), generate_weights(8, 2)],
        bias=generate_weights(2, 8),
        recurrent_bias=0.5,
    ),
    "leaky": pb.Layers(
        "relu", generate_weights(1, 2, 2), [generate_weights(2, 1)], bias=1, leak=[[0.5, 0.25]]
    ),
}


def read_members(name="esn"):
    with zipfile.ZipFile(io.BytesIO(serialise_model(MODELS[name]))) as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def create_zip(contents, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return stream.getvalue()


def edit_manifest(old, new):
    contents = read_members()
    assert old in contents["pullback.json"]
    return create_zip(contents | {"pullback.json": contents["pullback.json"].replace(old, new)})


def replace_array(name, array):
    np.save(stream := io.BytesIO(), array)
    return create_zip(read_members() | {f"model/{name}.npy": stream.getvalue()})


@pytest.mark.parametrize("name", MODELS)
def test_a_round_trip_keeps_every_bit(name, tmp_path):
    pb.save(MODELS[name], path := tmp_path / "net.pullback")
    original_bytes, loaded = path.read_bytes(), pb.load(path)
    np.testing.assert_array_equal(pb.drive(loaded, U), pb.drive(MODELS[name], U))
    assert pb.read_network(path).describe() == MODELS[name].describe()
    pb.save(loaded, path)
    assert path.read_bytes() == original_bytes
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", MODELS)
def test_version_1_files_still_load(name):
    """These fixtures must never be regenerated."""
    loaded = pb.load(STORED / f"{name}-v1.pullback")
    np.testing.assert_array_equal(pb.drive(loaded, U), pb.drive(MODELS[name], U))
    assert loaded.notes == MODELS[name].notes


def test_failed_save_leaves_the_directory_unchanged(tmp_path):
    (path := tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(pb.InputError, match="not written by pullback"):
        pb.save(MODELS["esn"], path)
    with pytest.raises(pb.InputError, match="a Map cannot be saved"):
        pb.save(pb.Map(lambda x, u: x, states=1), tmp_path / "map")
    assert path.read_text() == "mine"
    assert list(tmp_path.iterdir()) == [path]


INVALID_FILES = {
    "it is empty": lambda: b"",
    "not a pullback model": lambda: create_zip({"W.npy": b""}),
    "truncated": lambda: serialise_model(MODELS["esn"])[:-30],
    "version 2, not 1": lambda: edit_manifest(b'"version": 1', b'"version": 2'),
    "unknown kind 'os.system'": lambda: edit_manifest(b'"ESN"', b'"os.system"'),
    "unknown setting 'noise'": lambda: edit_manifest(b'"leak"', b'"noise"'),
    "leak must be a finite number": lambda: edit_manifest(b"0.75", b"NaN"),
    "missing or repeated": lambda: edit_manifest(b"model/bias.npy", b"model/W_in.npy"),
    "pickled": lambda: replace_array("bias", np.array([{}])),
    "corrupt sparse matrix": lambda: replace_array("W/indices", np.full(12, 10**9)),
    "indptr decreases": lambda: replace_array("W/indptr", np.array([0, 10**9, 0, 0, 0])),
    "holds no model": lambda: create_zip({"pullback.json": '{"version": 1, "model": 3}'}),
    "corrupt": lambda: create_zip({"pullback.json": "[" * 100_000}),
    "over the limit": lambda: create_zip({"pullback.json": " " * 2**21}, zipfile.ZIP_DEFLATED),
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_invalid_files_are_refused_with_the_cause(cause, tmp_path):
    (path := tmp_path / "bad.pullback").write_bytes(INVALID_FILES[cause]())
    with pytest.raises(pb.InputError, match=f"bad.pullback: .*{cause}"):
        pb.load(path)


def test_excessive_compression_ratio_is_refused(tmp_path):
    (path := tmp_path / "bomb").write_bytes(create_zip(read_members()))
    archive = zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("zeros.npy", "w") as member:
        for _ in range(260):
            member.write(bytes(2**20))
    with pytest.raises(pb.InputError, match="decompresses to"):
        pb.load(path)


def test_every_truncation_is_refused():
    raw = serialise_model(MODELS["leaky"])
    for length in range(len(raw)):
        with pytest.raises(pb.InputError, match=r"truncated|not a pullback model"):
            deserialise_model(raw[:length])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("sparse"), inner),
    max_leaves=4,
)


@given(st.sampled_from(list(MODELS)), st.integers(0, 100), JSON)
def test_any_argument_is_refused_or_gives_a_working_model(name, index, value):
    contents = read_members(name)
    manifest = json.loads(contents["pullback.json"])
    arguments = manifest["model"]["arguments"]
    arguments[list(arguments)[index % len(arguments)]] = value
    try:
        model = deserialise_model(create_zip(contents | {"pullback.json": json.dumps(manifest)}))
    except pb.InputError:
        return
    assert serialise_model(deserialise_model(serialise_model(model))) == serialise_model(model)
