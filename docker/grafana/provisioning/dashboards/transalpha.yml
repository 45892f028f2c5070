apiVersion: 1
providers:
  - name: TransAlpha
    type: file
    options: { path: /etc/grafana/dashboards }
