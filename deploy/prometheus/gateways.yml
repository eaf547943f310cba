# One entry for each gateway. Prometheus notices a change to this file by itself.
# Set `instance` to the site's name: dashboards and alerts show it, even while that gateway cannot be reached.

- targets: ["127.0.0.1:9470"]
  labels: {instance: knox}

# A gateway on another host needs `listen` under [metrics] set to its address on a management network.
# - targets: ["192.0.2.20:9470"]
#   labels: {instance: rucker}
