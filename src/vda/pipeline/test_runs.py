"""Logging the results of `vda test` to MLflow, one run per model. A failure loses no result."""

from collections.abc import Mapping

import pandas as pd

from vda.files import hash_of
from vda.pipeline.tracking import experiment_named, open_client
from vda.progress import say

EXPERIMENT = "test"


def track_test(
    scores: pd.DataFrame, run: Mapping[str, str], models: Mapping[str, Mapping[str, str]]
) -> None:
    """Log the results that MLflow does not have yet. `models` holds the facts about each model."""
    try:
        experiment = experiment_named(client := open_client(), EXPERIMENT)
        from mlflow.entities import Metric, Param  # once open_client has switched telemetry off

        for name, facts in models.items():
            rows = scores[scores["model"] == name].set_index(["task", "history"])
            cells = rows.select_dtypes("number").stack().dropna().items()
            metrics = {"/".join(key): float(value) for key, value in cells}
            params = {"model": name, "data": rows["data"].iloc[0], **facts, **run}
            params["rule"] = ", ".join(rows["rule"].unique())
            digest = hash_of([params | {"command": ""}, metrics])
            if client.search_runs([experiment], f"tags.result = '{digest}'"):
                continue
            info = client.create_run(experiment, run_name=name).info
            client.log_batch(
                info.run_id,
                [Metric(key, value, info.start_time, 0) for key, value in metrics.items()],
                [Param(key, value[:6000]) for key, value in params.items()],
            )
            client.set_tag(info.run_id, "result", digest)
            client.set_terminated(info.run_id)
    except Exception as error:
        reason = str(error).partition("\n")[0]
        say(f"warning: MLflow failed ({reason:.200}). Run the same command again to log the runs.")
