"""Spreading scenes over a Ray cluster. Workers must see the files under the same paths."""

import logging
import math
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

import ray

from hullsight.core.errors import HullsightError, InputError
from hullsight.core.ships import Ships
from hullsight.imagery.photos import is_photo, photo_header
from hullsight.imagery.remote import scrubbed
from hullsight.imagery.sources import MemorySource, Source
from hullsight.inference.detector import Detector
from hullsight.models.metadata import bundled_names
from hullsight.scenes.job import Outcome, SceneJob
from hullsight.scenes.model_choice import ModelChooser
from hullsight.scenes.options import SceneOptions
from hullsight.scenes.resume import ResumeCache
from hullsight.scenes.tiling import DEFAULT_TILE_PX
from hullsight.util.progress import Progress

# A name or a path for the workers to load, None for them to choose, or the detector itself.
_Model = str | Detector | None
_RETRIES = 5
_CONNECT_S = 10
# The peak for tiles of the default size, and what decoding a photo whole adds to it.
_TASK_BYTES, _PHOTO_BYTES_A_PIXEL = 1_500_000_000, 8


def run_on_cluster(
    address: str,
    sources: Sequence[Source],
    job: SceneJob,
    models: ModelChooser,
    cache: ResumeCache,
) -> dict[Source, Outcome | str]:
    """Each scene's outcome or error. Its ships go into the cache as soon as they are found."""
    if any(isinstance(source, MemorySource) for source in sources):
        raise InputError("`ray` takes only files and URLs, which its workers open themselves")
    outcomes: dict[Source, Outcome | str] = {}
    for source in sources:
        try:
            if skipped := job.skips_unopened(source):
                outcomes[source] = skipped
        except InputError as error:
            outcomes[source] = str(error)
    keys = {
        one: job.options.cache_key(one) + models.identity for one in sources if one not in outcomes
    }
    model: _Model = models.given
    if isinstance(name := models.model, str | os.PathLike):
        model = str(name if name in bundled_names() else Path(name).resolve())
    with _connected(address):
        task = ray.remote(max_retries=_RETRIES, scheduling_strategy="SPREAD")(_run)
        shared = ray.put(job), ray.put(model), models.identity, models.device
        # A task that asks for more than any worker has would wait for ever.
        workers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        max_bytes = max(
            (one.get("memory", 0) for one in workers if one.get("CPU")), default=math.inf
        )
        running = {}
        for source, key in keys.items():
            memory = int(min(_task_bytes(source, job.options), max_bytes))
            arguments = source.absolute(), cache.get(key), *shared
            running[task.options(memory=memory).remote(*arguments)] = source
        progress = Progress("Scenes on the cluster", len(running))
        while running:
            (done,), _ = ray.wait(list(running))
            source = running.pop(done)
            try:
                outcome, found = ray.get(done)
            except ray.exceptions.RayError as error:
                cause = scrubbed(str(error).splitlines()[-1])
                outcome, found = f"{source.name}: failed on the cluster: {cause}", None
            if found is not None:
                cache.put(keys[source], found)
            outcomes[source] = _renamed(outcome, source)
            progress.advance()
    return outcomes


def _renamed(outcome: Outcome | str, source: Source) -> Outcome | str:
    """A worker knows a file by its absolute path, and the user by the one that they gave."""
    if isinstance(outcome, str) or not outcome.result:
        return outcome
    ships = outcome.result.ships.with_details(source=source.name)
    return outcome._replace(result=replace(outcome.result, ships=ships))


def _task_bytes(source: Source, options: SceneOptions) -> float:
    needed = _TASK_BYTES * max((options.tile_px or 0) / DEFAULT_TILE_PX, 1) ** 2
    with suppress(InputError):  # the worker reports it
        if not source.product and is_photo(source.path):
            needed += _PHOTO_BYTES_A_PIXEL * math.prod(photo_header(source.path)[:2])
    return needed


@contextmanager
def _connected(address: str) -> Iterator[None]:
    """A connection that the caller made stays open."""
    was_connected = ray.is_initialized()
    try:
        # Ray itself would try a wrong address for many minutes, or start a cluster of its own.
        if address != "auto":
            parts = urlsplit(address if "//" in address else f"//{address}")
            if not parts.port:
                raise ValueError("expected HOST:PORT or auto")
            socket.create_connection((parts.hostname, parts.port), _CONNECT_S).close()
        if not was_connected:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"`ray` {address}: no cluster answers there ({error}); `ray start --head` starts one"
        ) from error
    try:
        yield
    finally:
        if not was_connected:
            ray.shutdown()


def _run(
    source: Source,
    found: Ships | None,
    job: SceneJob,
    model: _Model,
    identity: str,
    device: str,
) -> tuple[Outcome | str, Ships | None]:
    """`found` and the second result are the scene's ships as the resume cache keeps them."""
    with closing(ResumeCache()) as cache:
        if found is not None:
            cache.put("scene", found)
        try:
            if model is None or isinstance(model, str):
                models = _loaded(model, identity, device)
            else:
                models = ModelChooser(model)
            return job.run(source, models, cache, lambda _: "scene"), cache.get("scene")
        except HullsightError as error:
            return str(error), None


@lru_cache(1)
def _loaded(model: str | None, identity: str, device: str) -> ModelChooser:
    models = ModelChooser(model, device=device)
    if models.identity != identity:
        raise InputError(f"{model or 'the bundled models'}: a worker has another version")
    return models
