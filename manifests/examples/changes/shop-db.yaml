# The cluster of ../good/cluster.yaml, with two parameters added.
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: shop-db
spec:
  teamId: shop
  numberOfInstances: 2
  postgresql:
    version: "18"
    parameters:
      shared_buffers: 64MB
      work_mem: 8MB
  volume:
    size: 5Gi
  users:
    app: []
  databases:
    orders: app
  patroni:
    switchover:
      enabled: true
  service:
    type: NodePort
    nodePort: 30432
