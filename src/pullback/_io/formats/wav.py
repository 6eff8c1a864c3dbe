"""WAV, through soundfile. Samples keep their integer scale."""

import io

import soundfile

from ..files import InputFile
from ..options import ReadOptions
from ..table import Table, check_shape
from ..variables import stack_signals

_DTYPES = {"PCM_24": "int32", "PCM_32": "int32", "FLOAT": "float32", "DOUBLE": "float64"}
_UNKNOWN_SIZE = 2**32 - 1  # in a file that was written to a pipe


def read_table(file: InputFile, options: ReadOptions) -> Table:
    declared = int.from_bytes(file.raw[4:8], "big" if file.raw.startswith(b"RIFX") else "little")
    if len(file.raw) < declared < _UNKNOWN_SIZE:  # the library would read what is there
        raise EOFError(f"{len(file.raw):,} of {declared + 8:,} bytes")
    with soundfile.SoundFile(io.BytesIO(file.raw)) as sound:
        check_shape(sound.frames, sound.channels)
        samples = sound.read(sound.frames, _DTYPES.get(sound.subtype, "int16"), always_2d=True)
        samples = samples // 256 + 128 if sound.subtype == "PCM_U8" else samples
        table = stack_signals([("", sound.samplerate, channel) for channel in samples.T], options)
    return table.add_notes("Samples are not scaled to 1.")
