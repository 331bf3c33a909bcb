"""What `predict` and `evaluate` need from the ledger."""

from typing import Any

from margrave.cli.foreground import holding, run_here
from margrave.cli.output import say
from margrave.cli.summary import require_done
from margrave.coordinator import predicting
from margrave.coordinator.jobs import model_of
from margrave.models.model import Model
from margrave.storage import queries
from margrave.storage.site import Site
from margrave.storage.spec import PredictSpec


def model_of_job(job_id: str) -> Model:
    with Site.from_environment() as site:
        return model_of(site, job_id)


def predict_as_job(model: Model, request: PredictSpec) -> dict[str, Any]:
    """Predict in the foreground, as a job that `resume` can finish. Returns its status, with what it reported."""
    with holding(one_pass=True) as holder:
        if holder.broker:
            holder.broker.check()
        job_id = predicting.submit(holder.site, model, request.absolute(), holder.name)
        say(f"Job {job_id}")
        run_here(holder, job_id)
        status = queries.job_status(holder.site.database, job_id)
    require_done(status)
    return status
