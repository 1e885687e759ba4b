# A cluster that Zalando's operator runs, with the two fields that pgwarden adds.
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: shop-db
spec:
  teamId: shop
  numberOfInstances: 2
  postgresql:
    version: "18"
  volume:
    size: 5Gi
  users:
    app: []
  databases:
    orders: app
  patroni:
    # A new value of the annotation pgwarden.dev/trigger-switchover moves the primary, once.
    switchover:
      enabled: true
  # The extra Service shop-db-primary.
  service:
    type: NodePort
    nodePort: 30432
