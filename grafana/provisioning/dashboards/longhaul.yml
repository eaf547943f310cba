apiVersion: 1

providers:
  - name: longhaul
    folder: Longhaul
    type: file
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
