"""`hullsight train`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hullsight.core.errors import needs_extra
from hullsight.models.metadata import locate
from hullsight.models.plugins import load_plugins
from hullsight.util.files import StrPath, as_paths


def train(
    data: StrPath | Sequence[StrPath] = (),
    *,
    output: StrPath,
    classes: str | None = None,
    arch: str | None = None,
    from_model: StrPath | None = None,
    switches: Mapping[str, object] | None = None,
    plugins: StrPath | Sequence[StrPath] = (),
    recipe: StrPath | None = None,
    resume: bool = False,
    device: str = "auto",
    processes: int | None = None,
    **settings: object,
) -> Path:
    """Trains a model into a run folder, and returns the folder.

    Args:
        data: One or more datasets, which are pooled. To resume, they may be left out.
        output: The run folder, which must be new or empty unless the run is resumed.
        classes: The classes to keep, merge or rename.
        arch: An architecture's name, such as "csbi-n", to train from scratch.
        from_model: A bundled name, run folder or model file to fine-tune. The run folder's
            comparison.json then holds the scores before and after.
        switches: Changes to the architecture, such as `{"hulls": True}`.
        plugins: Python files that register blocks, upsamplers or box losses.
        recipe: A recipe's name or YAML file. With `from_model` the default is "few-images" for up
            to 200 images, and "fine-tune" for more.
        resume: Go on with the run in `output`. Whatever else is given must be as when it began.
        device: "auto", "cpu", "cuda" or "mps".
        processes: How many share each batch; one for each GPU.
        **settings: Changes to the recipe, such as `epochs=20`.

    Example:
        >>> run = hullsight.train("demo/dataset", arch="yolov8-n", output="run", epochs=1,
        ...                       image_size=64)
        >>> hullsight.info(run)["classes"]
        ['ship']
    """
    with needs_extra("train", "Training"):
        from hullsight.training.pipeline import Request, run_training

    load_plugins(plugins)
    paths = tuple(path.resolve() for path in as_paths(data))
    parent = locate(from_model).resolve() if from_model else None
    request = Request(paths, classes, arch, parent, switches or {}, recipe, processes, settings)
    run_training(request, Path(output), device, resume=resume)
    return Path(output)
