apiVersion: 1
providers:
  - name: Scribblecut
    folder: Scribblecut
    type: file
    options:
      path: /var/lib/grafana/dashboards
