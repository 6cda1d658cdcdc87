"""Running an ONNX file."""

from collections.abc import Sequence
from pathlib import Path

from hullsight.errors import InputError
from hullsight.inference.detector import Runner, Tensor
from hullsight.inference.sessions import open_session


def onnx_runner(path: Path) -> tuple[Runner, dict[str, str]]:
    """The file's network, and its properties."""
    try:
        content = path.read_bytes()
        if b"DeformConv" in content:
            # Imported here because onnx and Numba are slow to load.
            from hullsight.inference.onnx_files import read_model, read_properties
            from hullsight.inference.split_graph import SplitGraph

            model = read_model(path)
            return SplitGraph(model), read_properties(model)
        session = open_session(content)
    except InputError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise InputError(f"{path}: not a usable ONNX file: {error}") from error
    name = session.get_inputs()[0].name

    def run(images: Tensor) -> Sequence[Tensor]:
        outputs: Sequence[Tensor] = session.run(None, {name: images})
        return outputs

    return run, session.get_modelmeta().custom_metadata_map
