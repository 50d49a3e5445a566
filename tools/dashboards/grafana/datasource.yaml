# Goes in Grafana's provisioning/datasources. It needs the plugin frser-sqlite-datasource.
apiVersion: 1
datasources:
  - name: rankfold
    uid: rankfold
    type: frser-sqlite-datasource
    access: proxy
    jsonData:
      path: /var/lib/rankfold/history.db
      pathPrefix: "file:"
      pathOptions: mode=ro
