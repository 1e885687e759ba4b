# Written by scripts/generate. This is what `pgwarden install --url` applies, without the caBundle.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    pgwarden.dev/replaced-schema: "{\"/properties/apiVersion/enum\":null,\"/properties/spec/properties/patroni/properties/replicationTLSSecret\":null,\"/properties/spec/properties/patroni/properties/switchover\":null,\"/properties/spec/properties/service\":null,\"/properties/status\":{\"type\":\"object\",\"x-kubernetes-preserve-unknown-fields\":true}}"
  name: postgresqls.acid.zalan.do
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        url: https://pgwarden.example.com:8443/convert
      conversionReviewVersions:
      - v1
  group: acid.zalan.do
  names:
    categories:
    - all
    kind: postgresql
    listKind: postgresqlList
    plural: postgresqls
    shortNames:
    - pg
    singular: postgresql
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.teamId
      name: Team
      type: string
    - jsonPath: .spec.postgresql.version
      name: Version
      type: string
    - jsonPath: .spec.numberOfInstances
      name: Pods
      type: integer
    - jsonPath: .spec.volume.size
      name: Volume
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.PostgresClusterStatus
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.primary
      name: Primary
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              additionalVolumes:
                items:
                  properties:
                    isSubPathExpr:
                      type: boolean
                    mountPath:
                      type: string
                    name:
                      type: string
                    subPath:
                      type: string
                    targetContainers:
                      items:
                        type: string
                      type: array
                    volumeSource:
                      properties:
                        configMap:
                          properties:
                            defaultMode:
                              type: integer
                            items:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        emptyDir:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        hostPath:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        persistentVolumeClaim:
                          properties:
                            claimName:
                              type: string
                            readOnly:
                              type: boolean
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        projected:
                          properties:
                            defaultMode:
                              type: integer
                            items:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        secret:
                          properties:
                            defaultMode:
                              type: integer
                            items:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - mountPath
                  - volumeSource
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              allowedSourceRanges:
                items:
                  type: string
                type: array
              clone:
                properties:
                  cluster:
                    type: string
                  s3_access_key_id:
                    type: string
                  s3_endpoint:
                    type: string
                  s3_force_path_style:
                    type: boolean
                  s3_secret_access_key:
                    type: string
                  s3_wal_path:
                    type: string
                  timestamp:
                    type: string
                  uid:
                    type: string
                required:
                - cluster
                type: object
                x-kubernetes-preserve-unknown-fields: true
              connectionPooler:
                properties:
                  dockerImage:
                    type: string
                  maxDBConnections:
                    type: integer
                  mode:
                    type: string
                  numberOfInstances:
                    type: integer
                  resources:
                    properties:
                      limits:
                        properties:
                          cpu:
                            type: string
                          hugepages-1Gi:
                            type: string
                          hugepages-2Mi:
                            type: string
                          memory:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      requests:
                        properties:
                          cpu:
                            type: string
                          hugepages-1Gi:
                            type: string
                          hugepages-2Mi:
                            type: string
                          memory:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schema:
                    type: string
                  user:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              databases:
                additionalProperties:
                  type: string
                type: object
              dockerImage:
                type: string
              enableConnectionPooler:
                type: boolean
              enableLogicalBackup:
                type: boolean
              enableMasterLoadBalancer:
                type: boolean
              enableMasterNodePort:
                type: boolean
              enableMasterPoolerLoadBalancer:
                type: boolean
              enableMasterPoolerNodePort:
                type: boolean
              enableReplicaConnectionPooler:
                type: boolean
              enableReplicaLoadBalancer:
                type: boolean
              enableReplicaNodePort:
                type: boolean
              enableReplicaPoolerLoadBalancer:
                type: boolean
              enableReplicaPoolerNodePort:
                type: boolean
              enableShmVolume:
                type: boolean
              env:
                items:
                  properties:
                    name:
                      type: string
                    value:
                      type: string
                    valueFrom:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              envFrom:
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              initContainers:
                items:
                  properties:
                    args:
                      items:
                        type: string
                      type: array
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      type: string
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resources:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              init_containers:
                items:
                  properties:
                    args:
                      items:
                        type: string
                      type: array
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      type: string
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resources:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              livenessProbe:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              logicalBackupRetention:
                type: string
              logicalBackupSchedule:
                type: string
              maintenanceWindows:
                items:
                  type: string
                type: array
              masterNodePort:
                type: integer
              masterPoolerNodePort:
                type: integer
              masterServiceAnnotations:
                additionalProperties:
                  type: string
                type: object
              nodeAffinity:
                properties:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  requiredDuringSchedulingIgnoredDuringExecution:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              numberOfInstances:
                type: integer
              patroni:
                properties:
                  failsafe_mode:
                    type: boolean
                  initdb:
                    additionalProperties:
                      type: string
                    type: object
                  loop_wait:
                    type: integer
                  maximum_lag_on_failover:
                    type: integer
                  pg_hba:
                    items:
                      type: string
                    type: array
                  replicationTLSSecret:
                    description: In managed mode, a Secret with the tls.crt, tls.key and ca.crt by which replicas log in.
                    properties:
                      name:
                        type: string
                    type: object
                  retry_timeout:
                    type: integer
                  slots:
                    additionalProperties:
                      additionalProperties:
                        type: string
                      type: object
                    type: object
                  switchover:
                    description: A change of primary, carried out by pgwarden.
                    properties:
                      enabled:
                        description: Whether a new value of trigger, or of the annotation pgwarden.dev/trigger-switchover, moves the primary.
                        type: boolean
                      targetInstance:
                        description: The Pod to promote. A Failover needs one; for a Switchover, Patroni can choose.
                        type: string
                      trigger:
                        description: Each new value asks for one switchover. Unlike the annotation, it makes the operator run no update.
                        type: string
                      type:
                        description: Switchover (the default) needs a healthy primary; Failover does not, and can lose recent writes.
                        type: string
                    type: object
                  synchronous_mode:
                    type: boolean
                  synchronous_mode_strict:
                    type: boolean
                  synchronous_node_count:
                    type: integer
                  ttl:
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              podAnnotations:
                additionalProperties:
                  type: string
                type: object
              podPriorityClassName:
                type: string
              pod_priority_class_name:
                type: string
              postgresql:
                properties:
                  parameters:
                    additionalProperties:
                      type: string
                    type: object
                  version:
                    type: string
                required:
                - version
                type: object
                x-kubernetes-preserve-unknown-fields: true
              preparedDatabases:
                additionalProperties:
                  properties:
                    defaultUsers:
                      type: boolean
                    extensions:
                      additionalProperties:
                        type: string
                      type: object
                    schemas:
                      additionalProperties:
                        properties:
                          defaultRoles:
                            type: boolean
                          defaultUsers:
                            type: boolean
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: object
                    secretNamespace:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: object
              replicaLoadBalancer:
                type: boolean
              replicaNodePort:
                type: integer
              replicaPoolerNodePort:
                type: integer
              replicaServiceAnnotations:
                additionalProperties:
                  type: string
                type: object
              resources:
                properties:
                  limits:
                    properties:
                      cpu:
                        type: string
                      hugepages-1Gi:
                        type: string
                      hugepages-2Mi:
                        type: string
                      memory:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  requests:
                    properties:
                      cpu:
                        type: string
                      hugepages-1Gi:
                        type: string
                      hugepages-2Mi:
                        type: string
                      memory:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              schedulerName:
                type: string
              service:
                description: A Service for the primary, kept by pgwarden.
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  nodePort:
                    description: The port on every node, for type NodePort or LoadBalancer.
                    type: integer
                  type:
                    description: ClusterIP (the default), NodePort or LoadBalancer.
                    type: string
                type: object
              serviceAnnotations:
                additionalProperties:
                  type: string
                type: object
              sidecars:
                items:
                  properties:
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      type: string
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resources:
                      properties:
                        limits:
                          properties:
                            cpu:
                              type: string
                            hugepages-1Gi:
                              type: string
                            hugepages-2Mi:
                              type: string
                            memory:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        requests:
                          properties:
                            cpu:
                              type: string
                            hugepages-1Gi:
                              type: string
                            hugepages-2Mi:
                              type: string
                            memory:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              spiloFSGroup:
                type: integer
              spiloRunAsGroup:
                type: integer
              spiloRunAsUser:
                type: integer
              standby:
                properties:
                  gs_wal_path:
                    type: string
                  s3_wal_path:
                    type: string
                  standby_host:
                    type: string
                  standby_port:
                    type: string
                  standby_primary_slot_name:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              streams:
                items:
                  properties:
                    applicationId:
                      type: string
                    batchSize:
                      type: integer
                    cpu:
                      type: string
                    database:
                      type: string
                    enableRecovery:
                      type: boolean
                    filter:
                      additionalProperties:
                        type: string
                      type: object
                    memory:
                      type: string
                    tables:
                      additionalProperties:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: object
                  required:
                  - applicationId
                  - database
                  - tables
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              teamId:
                type: string
              tls:
                properties:
                  caFile:
                    type: string
                  caSecretName:
                    type: string
                  certificateFile:
                    type: string
                  privateKeyFile:
                    type: string
                  secretName:
                    type: string
                required:
                - secretName
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tolerations:
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    operator:
                      type: string
                    tolerationSeconds:
                      type: integer
                    value:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              topologySpreadConstraints:
                items:
                  properties:
                    labelSelector:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxSkew:
                      type: integer
                    topologyKey:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              useLoadBalancer:
                type: boolean
              users:
                additionalProperties:
                  items:
                    type: string
                  nullable: true
                  type: array
                type: object
              usersIgnoringSecretRotation:
                items:
                  type: string
                type: array
              usersWithInPlaceSecretRotation:
                items:
                  type: string
                type: array
              usersWithSecretRotation:
                items:
                  type: string
                type: array
              volume:
                properties:
                  iops:
                    type: integer
                  isSubPathExpr:
                    type: boolean
                  selector:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  size:
                    type: string
                  storageClass:
                    type: string
                  subPath:
                    type: string
                  throughput:
                    type: integer
                  type:
                    type: string
                required:
                - size
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - teamId
            - numberOfInstances
            - postgresql
            - volume
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: 0
            description: The operator's status, with conditions and observedGeneration from pgwarden.
            properties:
              PostgresClusterStatus:
                description: The operator's own word for the state of the cluster.
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: 0
                description: The generation that the conditions describe.
                type: integer
              patroni:
                properties:
                  earlierSwitchovers:
                    description: Fingerprints of recent triggers, which never run again.
                    items:
                      type: string
                    type: array
                  switchover:
                    description: The last trigger that was handled.
                    type: string
                  switchoverAttempt:
                    description: The unfinished switchover.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  switchoverTimeline:
                    description: The timeline on which an unfinished switchover began.
                    type: integer
                  systemIdentifier:
                    description: PostgreSQL's identifier of the data that all instances share.
                    type: string
                  timeline:
                    description: Rises by one at every promotion.
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              postgresVersion:
                description: The major version of PostgreSQL that runs.
                type: integer
              primary:
                description: The Pod that holds Patroni's leader lock.
                type: string
              progress:
                description: What pgwarden remembers in order to follow the operator.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              readyInstances:
                description: Pods that are ready and run PostgreSQL.
                type: integer
              superseded:
                description: "In v2beta1 only: stored values that no longer apply, kept for the way back to v1."
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.teamId
      name: Team
      type: string
    - jsonPath: .spec.postgresql.version
      name: Version
      type: string
    - jsonPath: .spec.numberOfInstances
      name: Pods
      type: integer
    - jsonPath: .spec.volume.size
      name: Volume
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.PostgresClusterStatus
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.primary
      name: Primary
      type: string
    name: v2beta1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              additionalVolumes:
                items:
                  properties:
                    isSubPathExpr:
                      type: boolean
                    mountPath:
                      type: string
                    name:
                      type: string
                    subPath:
                      type: string
                    targetContainers:
                      items:
                        type: string
                      type: array
                    volumeSource:
                      properties:
                        configMap:
                          properties:
                            defaultMode:
                              type: integer
                            items:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        emptyDir:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        hostPath:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        persistentVolumeClaim:
                          properties:
                            claimName:
                              type: string
                            readOnly:
                              type: boolean
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        projected:
                          properties:
                            defaultMode:
                              type: integer
                            items:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        secret:
                          properties:
                            defaultMode:
                              type: integer
                            items:
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              type: array
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - mountPath
                  - volumeSource
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              allowedSourceRanges:
                items:
                  type: string
                type: array
              clone:
                properties:
                  cluster:
                    type: string
                  s3_access_key_id:
                    type: string
                  s3_endpoint:
                    type: string
                  s3_force_path_style:
                    type: boolean
                  s3_secret_access_key:
                    type: string
                  s3_wal_path:
                    type: string
                  timestamp:
                    type: string
                  uid:
                    type: string
                required:
                - cluster
                type: object
                x-kubernetes-preserve-unknown-fields: true
              connectionPooler:
                properties:
                  dockerImage:
                    type: string
                  maxDBConnections:
                    type: integer
                  mode:
                    type: string
                  numberOfInstances:
                    type: integer
                  resources:
                    properties:
                      limits:
                        properties:
                          cpu:
                            type: string
                          hugepages-1Gi:
                            type: string
                          hugepages-2Mi:
                            type: string
                          memory:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      requests:
                        properties:
                          cpu:
                            type: string
                          hugepages-1Gi:
                            type: string
                          hugepages-2Mi:
                            type: string
                          memory:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  schema:
                    type: string
                  user:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              databases:
                additionalProperties:
                  type: string
                type: object
              dockerImage:
                type: string
              enableConnectionPooler:
                type: boolean
              enableLogicalBackup:
                type: boolean
              enableMasterLoadBalancer:
                type: boolean
              enableMasterNodePort:
                type: boolean
              enableMasterPoolerLoadBalancer:
                type: boolean
              enableMasterPoolerNodePort:
                type: boolean
              enableReplicaConnectionPooler:
                type: boolean
              enableReplicaLoadBalancer:
                type: boolean
              enableReplicaNodePort:
                type: boolean
              enableReplicaPoolerLoadBalancer:
                type: boolean
              enableReplicaPoolerNodePort:
                type: boolean
              enableShmVolume:
                type: boolean
              env:
                items:
                  properties:
                    name:
                      type: string
                    value:
                      type: string
                    valueFrom:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              envFrom:
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              initContainers:
                items:
                  properties:
                    args:
                      items:
                        type: string
                      type: array
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      type: string
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resources:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              init_containers:
                items:
                  properties:
                    args:
                      items:
                        type: string
                      type: array
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      type: string
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resources:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              livenessProbe:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              logicalBackupRetention:
                type: string
              logicalBackupSchedule:
                type: string
              maintenanceWindows:
                items:
                  type: string
                type: array
              masterNodePort:
                type: integer
              masterPoolerNodePort:
                type: integer
              masterServiceAnnotations:
                additionalProperties:
                  type: string
                type: object
              nodeAffinity:
                properties:
                  preferredDuringSchedulingIgnoredDuringExecution:
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  requiredDuringSchedulingIgnoredDuringExecution:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              numberOfInstances:
                type: integer
              patroni:
                properties:
                  failsafe_mode:
                    type: boolean
                  initdb:
                    additionalProperties:
                      type: string
                    type: object
                  loop_wait:
                    type: integer
                  maximum_lag_on_failover:
                    type: integer
                  pg_hba:
                    items:
                      type: string
                    type: array
                  replicationTLSSecret:
                    description: In managed mode, a Secret with the tls.crt, tls.key and ca.crt by which replicas log in.
                    properties:
                      name:
                        type: string
                    type: object
                  retry_timeout:
                    type: integer
                  slots:
                    additionalProperties:
                      additionalProperties:
                        type: string
                      type: object
                    type: object
                  switchover:
                    description: A change of primary, carried out by pgwarden.
                    properties:
                      enabled:
                        description: Whether a new value of trigger, or of the annotation pgwarden.dev/trigger-switchover, moves the primary.
                        type: boolean
                      targetInstance:
                        description: The Pod to promote. A Failover needs one; for a Switchover, Patroni can choose.
                        type: string
                      trigger:
                        description: Each new value asks for one switchover. Unlike the annotation, it makes the operator run no update.
                        type: string
                      type:
                        description: Switchover (the default) needs a healthy primary; Failover does not, and can lose recent writes.
                        type: string
                    type: object
                  synchronous_mode:
                    type: boolean
                  synchronous_mode_strict:
                    type: boolean
                  synchronous_node_count:
                    type: integer
                  ttl:
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              podAnnotations:
                additionalProperties:
                  type: string
                type: object
              podPriorityClassName:
                type: string
              pod_priority_class_name:
                type: string
              postgresql:
                properties:
                  parameters:
                    additionalProperties:
                      type: string
                    type: object
                  version:
                    type: string
                required:
                - version
                type: object
                x-kubernetes-preserve-unknown-fields: true
              preparedDatabases:
                additionalProperties:
                  properties:
                    defaultUsers:
                      type: boolean
                    extensions:
                      additionalProperties:
                        type: string
                      type: object
                    schemas:
                      additionalProperties:
                        properties:
                          defaultRoles:
                            type: boolean
                          defaultUsers:
                            type: boolean
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: object
                    secretNamespace:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: object
              replicaLoadBalancer:
                type: boolean
              replicaNodePort:
                type: integer
              replicaPoolerNodePort:
                type: integer
              replicaServiceAnnotations:
                additionalProperties:
                  type: string
                type: object
              resources:
                properties:
                  limits:
                    properties:
                      cpu:
                        type: string
                      hugepages-1Gi:
                        type: string
                      hugepages-2Mi:
                        type: string
                      memory:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  requests:
                    properties:
                      cpu:
                        type: string
                      hugepages-1Gi:
                        type: string
                      hugepages-2Mi:
                        type: string
                      memory:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              schedulerName:
                type: string
              service:
                description: A Service for the primary, kept by pgwarden.
                properties:
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  nodePort:
                    description: The port on every node, for type NodePort or LoadBalancer.
                    type: integer
                  type:
                    description: ClusterIP (the default), NodePort or LoadBalancer.
                    type: string
                type: object
              serviceAnnotations:
                additionalProperties:
                  type: string
                type: object
              sidecars:
                items:
                  properties:
                    command:
                      items:
                        type: string
                      type: array
                    env:
                      items:
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    image:
                      type: string
                    name:
                      type: string
                    ports:
                      items:
                        properties:
                          containerPort:
                            type: integer
                          name:
                            type: string
                          protocol:
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    resources:
                      properties:
                        limits:
                          properties:
                            cpu:
                              type: string
                            hugepages-1Gi:
                              type: string
                            hugepages-2Mi:
                              type: string
                            memory:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        requests:
                          properties:
                            cpu:
                              type: string
                            hugepages-1Gi:
                              type: string
                            hugepages-2Mi:
                              type: string
                            memory:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              spiloFSGroup:
                type: integer
              spiloRunAsGroup:
                type: integer
              spiloRunAsUser:
                type: integer
              standby:
                properties:
                  gs_wal_path:
                    type: string
                  s3_wal_path:
                    type: string
                  standby_host:
                    type: string
                  standby_port:
                    type: string
                  standby_primary_slot_name:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              streams:
                items:
                  properties:
                    applicationId:
                      type: string
                    batchSize:
                      type: integer
                    cpu:
                      type: string
                    database:
                      type: string
                    enableRecovery:
                      type: boolean
                    filter:
                      additionalProperties:
                        type: string
                      type: object
                    memory:
                      type: string
                    tables:
                      additionalProperties:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: object
                  required:
                  - applicationId
                  - database
                  - tables
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              teamId:
                type: string
              tls:
                properties:
                  caFile:
                    type: string
                  caSecretName:
                    type: string
                  certificateFile:
                    type: string
                  privateKeyFile:
                    type: string
                  secretName:
                    type: string
                required:
                - secretName
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tolerations:
                items:
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    operator:
                      type: string
                    tolerationSeconds:
                      type: integer
                    value:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              topologySpreadConstraints:
                items:
                  properties:
                    labelSelector:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    maxSkew:
                      type: integer
                    topologyKey:
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              useLoadBalancer:
                type: boolean
              users:
                additionalProperties:
                  items:
                    type: string
                  nullable: true
                  type: array
                type: object
              usersIgnoringSecretRotation:
                items:
                  type: string
                type: array
              usersWithInPlaceSecretRotation:
                items:
                  type: string
                type: array
              usersWithSecretRotation:
                items:
                  type: string
                type: array
              volume:
                properties:
                  iops:
                    type: integer
                  isSubPathExpr:
                    type: boolean
                  selector:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  size:
                    type: string
                  storageClass:
                    type: string
                  subPath:
                    type: string
                  throughput:
                    type: integer
                  type:
                    type: string
                required:
                - size
                type: object
                x-kubernetes-preserve-unknown-fields: true
            required:
            - teamId
            - numberOfInstances
            - postgresql
            - volume
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: 0
            description: The operator's status, with conditions and observedGeneration from pgwarden.
            properties:
              PostgresClusterStatus:
                description: The operator's own word for the state of the cluster.
                type: string
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: 0
                description: The generation that the conditions describe.
                type: integer
              patroni:
                properties:
                  earlierSwitchovers:
                    description: Fingerprints of recent triggers, which never run again.
                    items:
                      type: string
                    type: array
                  switchover:
                    description: The last trigger that was handled.
                    type: string
                  switchoverAttempt:
                    description: The unfinished switchover.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  switchoverTimeline:
                    description: The timeline on which an unfinished switchover began.
                    type: integer
                  systemIdentifier:
                    description: PostgreSQL's identifier of the data that all instances share.
                    type: string
                  timeline:
                    description: Rises by one at every promotion.
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              postgresVersion:
                description: The major version of PostgreSQL that runs.
                type: integer
              primary:
                description: The Pod that holds Patroni's leader lock.
                type: string
              progress:
                description: What pgwarden remembers in order to follow the operator.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              readyInstances:
                description: Pods that are ready and run PostgreSQL.
                type: integer
              superseded:
                description: "In v2beta1 only: stored values that no longer apply, kept for the way back to v1."
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
