# Refused: the type defaults to ClusterIP, which has no node port.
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
  service:
    nodePort: 30432
    # Fix it with:
    # type: NodePort
