from grafana.source.files import write

write()
