"""A job that predicts files with a model."""

from margrave.coordinator.jobs import Outcome, load_model, new_job_id, output_here, output_record, store_model
from margrave.coordinator.recorded import RecordedRun
from margrave.coordinator.stages.prediction import predict_files
from margrave.errors import MargraveError, printable
from margrave.models.model import Model
from margrave.storage.blobs import BlobRef
from margrave.storage.site import Site, job_folder
from margrave.storage.spec import PredictSpec


def submit(site: Site, model: Model, request: PredictSpec, holder: str) -> str:
    """Add the job, with a copy of the model, so that it does not depend on the model's file or job."""
    job_id = new_job_id()
    site.sign()
    stored = store_model(site, f"{job_folder(job_id)}/model", model)
    site.ledger.jobs.add(
        job_id,
        holder,
        site.settings.lease_seconds,
        kind="predict",
        method="predict",
        source=printable(", ".join(request.paths)),
        rows=0,
        params={},
        seed=0,
        seconds=0.0,
        output=output_record(request.output, *request.paths),
        inputs={"request": request.to_json(), "model": stored.to_json()},
    )
    return job_id


def perform(run: RecordedRun) -> Outcome:
    job = run.job
    request = PredictSpec.from_json(job.inputs["request"])
    if not output_here(job) and not all("://" in path for path in (*request.paths, request.output)):
        raise MargraveError(f"its files are on the host that started it; run `margrave resume {job.id}` there")
    model = load_model(run.site, BlobRef.from_json(job.inputs["model"]))
    return Outcome(predict_files(run, run.site.blobs, f"{job_folder(job.id)}/rows", model, request))
