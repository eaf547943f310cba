# A whole config for a Prometheus of its own. To use one that you have, copy `rule_files` and `scrape_configs`.

global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  # For several exercises, give each a job whose name begins with "longhaul". The dashboards choose by job.
  - job_name: longhaul
    scrape_interval: 5s
    scrape_timeout: 4s
    file_sd_configs:
      - files: [gateways.yml]
