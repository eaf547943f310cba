"""The source of the dashboards. After a change, run `python -m grafana.source` in the clone."""
