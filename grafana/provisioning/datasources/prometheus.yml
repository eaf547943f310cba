apiVersion: 1

datasources:
  - name: Longhaul Prometheus
    uid: longhaul-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 5s  # the scrape interval, from which Grafana works out the window of a rate
