# The cluster of ../good/managed.yaml, with two parameters added.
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
    parameters:
      max_connections: "150"
      work_mem: 8MB
  volume:
    size: 5Gi
  users:
    app: []
  databases:
    notes: app
