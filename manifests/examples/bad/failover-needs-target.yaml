# Refused: Patroni fails over only to a candidate that is named.
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: shop-db
spec:
  teamId: shop
  numberOfInstances: 2
  postgresql:
    version: "17"
  volume:
    size: 5Gi
  patroni:
    switchover:
      enabled: true
      type: Failover
      # Fix it with:
      # targetInstance: shop-db-1
