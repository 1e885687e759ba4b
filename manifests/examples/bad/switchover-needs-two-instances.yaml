# Refused: with one instance there is no replica to promote. Fix it with numberOfInstances: 2.
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: shop-db
spec:
  teamId: shop
  numberOfInstances: 1
  postgresql:
    version: "17"
  volume:
    size: 5Gi
  patroni:
    switchover:
      enabled: true
