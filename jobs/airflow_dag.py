"""The nightly run as an Airflow 3 DAG. Copy it to the DAG folder, and make the paths and addresses yours."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

ENVIRONMENT = {
    "PATH": "/opt/hmltc/.venv/bin:/usr/bin:/bin",
    "SPARK_MASTER": "spark://head:7077",
    "SPARK_OPTIONS": "--executor-memory 2g",
    "MLFLOW_TRACKING_URI": "http://mlflow:5000",  # Start that server with --allowed-hosts mlflow:5000.
}

with DAG(
    "hmltc_nightly",
    schedule="30 2 * * *",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,  # One run covers every night that was skipped.
    max_active_runs=1,
    default_args={"retries": 2, "retry_delay": timedelta(minutes=15), "env": ENVIRONMENT, "append_env": True},
):
    classify = BashOperator(
        task_id="classify",
        bash_command="/opt/hmltc/jobs/spark-submit.sh classify models:/subjects@champion /shared/snapshot"
        " --out /shared/index",
    )
    load = BashOperator(
        task_id="load",
        bash_command="hmltc load /shared/index --to opensearch --url http://search:9200/papers",
    )
    classify >> load
