# The benchmark's main input. It uses as many features as the operator's own complete example.
apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: shop-db
spec:
  teamId: shop
  numberOfInstances: 3
  dockerImage: ghcr.io/zalando/spilo-17:4.0-p3
  postgresql:
    version: "17"
    parameters:
      max_connections: "200"
      shared_buffers: 2GB
      work_mem: 16MB
      log_min_duration_statement: 500ms
  volume:
    size: 100Gi
    storageClass: fast
  resources:
    requests: {cpu: 1500m, memory: 8Gi}
    limits: {cpu: "4", memory: 8Gi}
  users:
    checkout: [createdb, createrole]
    analyst: []
  databases:
    orders: checkout
  preparedDatabases:
    catalog:
      defaultUsers: true
      extensions:
        pg_trgm: public
        citext: public
      schemas:
        products: {}
        archive: {defaultRoles: true, defaultUsers: false}
  enableConnectionPooler: true
  enableReplicaConnectionPooler: false
  enableMasterLoadBalancer: true
  enableReplicaLoadBalancer: false
  enableMasterPoolerLoadBalancer: false
  enableReplicaPoolerLoadBalancer: false
  allowedSourceRanges: [10.20.0.0/16]
  enableShmVolume: true
  additionalVolumes:
    - name: exports
      mountPath: /exports
      targetContainers: [all]
      volumeSource:
        emptyDir: {}
  initContainers:
    - name: prepare-exports
      image: alpine:3.21
      command: [mkdir, -p, /exports/daily]
  tls:
    secretName: shop-db-tls
    certificateFile: tls.crt
    privateKeyFile: tls.key
    caFile: ca.crt
    caSecretName: shop-ca
  spiloFSGroup: 103
  patroni:
    initdb:
      encoding: UTF8
      locale: en_US.UTF-8
      data-checksums: "true"
    ttl: 40
    loop_wait: 10
    retry_timeout: 15
    failsafe_mode: true
    synchronous_mode: true
    synchronous_mode_strict: false
    synchronous_node_count: 1
    maximum_lag_on_failover: 16777216
