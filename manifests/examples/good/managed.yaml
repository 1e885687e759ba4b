# A cluster that pgwarden runs itself, with no operator. This mode takes no backups.
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: notes-db
  annotations:
    acid.zalan.do/controller: pgwarden
spec:
  teamId: notes
  numberOfInstances: 2
  postgresql:
    version: "18"
  volume:
    size: 5Gi
  users:
    app: []
  databases:
    notes: app
---
apiVersion: pgwarden.dev/v1
kind: PostgresqlBinding
metadata:
  name: notes-app
spec:
  cluster: notes-db
  user: app
  database: notes
