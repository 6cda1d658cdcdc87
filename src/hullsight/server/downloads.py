"""Corrected results and datasets, as files in scratch folders that the caller removes."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from hullsight.core.classes import class_key
from hullsight.core.errors import InputError
from hullsight.datasets.dataset import Dataset, Sample
from hullsight.datasets.writing import FORMATS, check_target, write_dataset
from hullsight.server.jobs import JobService, safe_stem
from hullsight.server.schemas import Job, NotReadyError, Selection


def export_job(service: JobService, job_id: str, format_name: str, selection: Selection) -> Path:
    job = service.present(service.done(job_id))
    if format_name not in job.formats:
        raise InputError(f"this job can be had as: {', '.join(job.formats)}")
    stem = service.upload_path(job).stem
    if format_name in FORMATS:
        return _zip_dataset(service, [job], stem, format_name, selection)
    with _removed_on_error(service) as folder:
        path = folder / f"{stem}-ships.{format_name}"
        service.handler(job).write(service.ships(job_id), selection, path)
        return path


def export_collection(service: JobService, name: str, format_name: str, reviewed: bool) -> Path:
    jobs = [job for job in service.collection(name) if job.reviewed or not reviewed]
    if waiting := sum(job.is_unfinished for job in jobs):
        raise NotReadyError(f"{waiting} of its {len(jobs)} jobs are not finished yet")
    done = [job for job in jobs if job.status == "done"]
    if not done:
        raise InputError(f"none of its jobs is {'reviewed' if reviewed else 'done'}")
    return _zip_dataset(service, done, safe_stem(name), format_name, Selection())


def write_jobs_dataset(
    service: JobService, jobs: Sequence[Job], folder: Path, format_name: str, selection: Selection
) -> list[Sample]:
    """Only the confidence applies: a ship without a label would be learnt as background."""
    check_target(folder, format_name, ())
    spellings: dict[str, str] = {}

    def spell(name: str) -> str:
        return spellings.setdefault(class_key(name), name)

    for name in (name for job in jobs for name in job.model.classes):
        spell(name)
    samples: list[Sample] = []
    with service.staging() as images:
        for job in jobs:
            (images / job.id).mkdir()
            ships = service.ships(job.id)
            for sample in service.handler(job).samples(ships, selection, images / job.id):
                labels = tuple(replace(label, name=spell(label.name)) for label in sample.labels)
                samples.append(replace(sample, labels=labels))
        if not samples:
            raise InputError("there are no tracks to make a dataset of")
        dataset = Dataset(folder, tuple(spellings.values()), {"train": samples})
        write_dataset(dataset, folder, format_name)
    return samples


def _zip_dataset(
    service: JobService, jobs: Sequence[Job], stem: str, format_name: str, selection: Selection
) -> Path:
    name = f"{stem}-{safe_stem(format_name)}"
    with _removed_on_error(service) as folder:
        write_jobs_dataset(service, jobs, folder / name, format_name, selection)
        return Path(shutil.make_archive(str(folder / name), "zip", folder, name))


@contextmanager
def _removed_on_error(service: JobService) -> Iterator[Path]:
    folder = service.new_scratch_folder()
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder)
        raise
