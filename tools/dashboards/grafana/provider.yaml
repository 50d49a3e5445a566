# Goes in Grafana's provisioning/dashboards.
apiVersion: 1
providers:
  - name: rankfold
    type: file
    options:
      path: /var/lib/rankfold/dashboards
