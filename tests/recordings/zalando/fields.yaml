# Every field of the manifest, under the operator's defaults. docs/development.md has the format.
- cases:
    minimal: {}
    every-child: {enableLogicalBackup: true, enableConnectionPooler: true, enableReplicaConnectionPooler: true}

    team: {teamId: billing}
    one-instance: {numberOfInstances: 1}
    three-instances: {numberOfInstances: 3}
    no-instances: {numberOfInstances: 0}
    image: {dockerImage: "example.com/spilo:1"}
    own-labels-and-annotations: {metadata: {labels: {tier: gold}, annotations: {example.com/note: a}}}
    owner:
      metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: app, uid: "1234"}]}
    windows: {maintenanceWindows: ["Sat:01:00-02:00"]}

    parameter-reloaded: {postgresql: {parameters: {work_mem: 8MB}}}
    parameter-restarting: {postgresql: {parameters: {max_connections: "200"}}}
    parameter-local: {postgresql: {parameters: {shared_buffers: 64MB}}}
    parameter-local-respelt:
      from: {postgresql: {parameters: {shared_buffers: 1GB}}}
      postgresql: {parameters: {shared_buffers: 1024MB}}
    parameter-local-in-capitals: {postgresql: {parameters: {Shared_Buffers: 64MB}}}
    parameters-all-local:
      postgresql:
        parameters:
          {archive_command: "a && b <c> \"d\" é", logging_collector: "on", log_destination: stderr,
           log_directory: log, log_filename: a.log, log_file_mode: "0600", log_rotation_age: 2d,
           log_truncate_on_rotation: "on", ssl: "on", ssl_ca_file: /a, ssl_crl_file: /b,
           ssl_cert_file: /c, ssl_key_file: /d, shared_preload_libraries: bg_mon,
           bg_mon.listen_address: 0.0.0.0, bg_mon.history_buckets: "60",
           pg_stat_statements.track_utility: "off", extwlist.extensions: hstore,
           extwlist.custom_path: /e, pg_stat_statements.track: all}
    hba: {patroni: {pg_hba: [local all all trust, host all all all scram-sha-256]}}
    hba-reordered:
      from: {patroni: {pg_hba: [local all all trust, host all all all md5]}}
      patroni: {pg_hba: [host all all all md5, local all all trust]}
    hba-empty: {patroni: {pg_hba: []}}
    initdb: {patroni: {initdb: {encoding: UTF8, data-checksums: "true", auth-host: trust, debug: "false"}}}
    initdb-as-the-default: {patroni: {initdb: {auth-local: trust}}}
    initdb-flag-as-a-value: {patroni: {initdb: {data-checksums: "true", locale: data-checksums}}}
    timings: {patroni: {ttl: 40, loop_wait: 5, retry_timeout: 12, maximum_lag_on_failover: 33554433}}
    synchronous: {patroni: {synchronous_mode: true, synchronous_mode_strict: true, synchronous_node_count: 2}}
    failsafe: {patroni: {failsafe_mode: true}}
    slots: {patroni: {slots: {spare: {type: physical}}}}

    users: {users: {app: [createdb], shop_reader: [nologin], big_boss: [superuser], admin: []}}
    databases: {users: {app: []}, databases: {orders: app}}
    prepared: {preparedDatabases: {orders: {defaultUsers: true, schemas: {a: {defaultUsers: true}, b: {defaultRoles: false, defaultUsers: true}}}}}
    prepared-empty: {preparedDatabases: {}}
    rotation: {users: {app: []}, usersWithSecretRotation: [app]}

    requests: {resources: {requests: {cpu: 250m, memory: 1Gi}}}
    limits-alone: {resources: {limits: {cpu: "2", memory: 2Gi}}}
    limit-raised:
      from: {resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}}
      resources: {requests: {cpu: 100m}, limits: {memory: 2Gi}}
    request-above-limit: {resources: {requests: {cpu: "2", memory: 2Gi}, limits: {cpu: 500m, memory: 1Gi}}}
    amounts-respelt:
      from: {resources: {requests: {cpu: "1", memory: 1Gi}}}
      resources: {requests: {cpu: 1000m, memory: 1024Mi}}
    amounts-of-zero: {resources: {requests: {cpu: "0", memory: "0"}, limits: {cpu: 0m}}}
    huge-pages: {resources: {requests: {memory: 1Gi, hugepages-2Mi: 128Mi}, limits: {hugepages-2Mi: 128Mi, hugepages-1Gi: 1Gi}}}

    size: {volume: {size: 8Gi}}
    storage-class: {volume: {storageClass: fast, iops: 3000, throughput: 125}}
    volume-selector: {volume: {selector: {matchLabels: {disk: ssd}, matchExpressions: [{key: a, operator: Exists}]}}}
    sub-path: {volume: {subPath: db}}
    sub-path-expression: {volume: {subPath: $(POD_NAMESPACE), isSubPathExpr: true}}
    expression-without-path: {volume: {isSubPathExpr: true}}
    shm-off: {enableShmVolume: false}

    variable: {env: [{name: ALLOW_NOSSL, value: "true"}, {name: EMPTY}]}
    variable-changed: {from: {env: [{name: A, value: a}]}, env: [{name: A, value: b}]}
    variables-reordered: {from: {env: [{name: A, value: a}, {name: B}]}, env: [{name: B}, {name: A, value: a}]}
    variable-of-the-operator: {env: [{name: SCOPE, value: a}, {name: pgroot, value: b}]}
    variable-repeated: {from: {env: [{name: A, value: a}]}, env: [{name: A, value: a}, {name: a, value: b}]}
    variable-from-secret: {env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: b, optional: false}}}]}
    variable-from-config-map: {env: [{name: A, valueFrom: {configMapKeyRef: {name: a, key: b}}}]}
    variable-from-field: {env: [{name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}]}
    variable-from-field-without-version: {env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}
    version-added-to-field:
      from: {env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}
      env: [{name: NODE, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}}}]
    variable-from-resource: {env: [{name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory}}}]}
    variable-from-resource-with-divisor: {env: [{name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]}
    variable-from-resource-with-long-divisor: {env: [{name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1000m}}}]}
    variables-from: {envFrom: [{secretRef: {name: a}}, {prefix: B_, configMapRef: {name: b}}]}
    variables-from-nothing: {envFrom: []}
    no-variables: {env: []}

    clone: {clone: {cluster: shop-old}}
    clone-without-cluster: {from: {}, clone: {cluster: "", s3_endpoint: "https://s3.example.com"}}
    clone-ignores-archive: {from: {clone: {cluster: shop-old}}, clone: {cluster: shop-old, s3_wal_path: "s3://a/b"}}
    clone-from-archive:
      clone:
        {cluster: shop-old, timestamp: "2026-01-01T00:00:00+00:00", s3_wal_path: "s3://a/b",
         s3_endpoint: "https://s3.example.com", s3_access_key_id: id, s3_secret_access_key: key,
         s3_force_path_style: false}
    clone-by-uid: {clone: {cluster: shop-old, timestamp: "2026-01-01T00:00:00+00:00", uid: 00000000-0000-4000-8000-000000000002, s3_force_path_style: true}}
    clone-and-its-variable: {clone: {cluster: shop-old}, env: [{name: CLONE_PORT, value: "5433"}]}
    clone-and-its-variable-alike: {clone: {cluster: shop-old}, env: [{name: CLONE_PORT, value: "5432"}]}
    standby-of-host: {standby: {standby_host: db.example.com, standby_port: "5433", standby_primary_slot_name: a}}
    standby-of-s3: {standby: {s3_wal_path: "s3://a/b"}}
    standby-of-gs: {standby: {gs_wal_path: "gs://a/b"}}
    standby-of-both: {standby: {standby_host: db.example.com, s3_wal_path: "s3://a/b"}}
    standby-of-nothing: {standby: {standby_host: ""}}

    tls: {tls: {secretName: db-tls}}
    tls-files: {tls: {secretName: db-tls, certificateFile: ./a/../b.crt, privateKeyFile: /keys//b.key, caFile: ca.crt}}
    tls-authority: {tls: {secretName: db-tls, caFile: ca.crt, caSecretName: db-ca}}
    tls-authority-unused: {from: {tls: {secretName: db-tls}}, tls: {secretName: db-tls, caSecretName: db-ca}}
    tls-without-secret: {tls: {secretName: "", caFile: ca.crt}}
    tls-and-its-variable: {tls: {secretName: db-tls}, env: [{name: SSL_CERTIFICATE_FILE, value: /a}]}
    tls-path-taken:
      tls: {secretName: db-tls}
      additionalVolumes: [{name: own, mountPath: /tls, volumeSource: {secret: {secretName: a}}}]

    volume: {additionalVolumes: [{name: files, mountPath: /files, subPath: a, volumeSource: {configMap: {name: files, defaultMode: 288}}}]}
    volume-source-changed:
      from: {additionalVolumes: [{name: files, mountPath: /files, volumeSource: {emptyDir: {}}}]}
      additionalVolumes: [{name: files, mountPath: /files, volumeSource: {persistentVolumeClaim: {claimName: a, readOnly: false}}}]
    volume-source-in-capitals: {additionalVolumes: [{name: files, mountPath: /files, volumeSource: {PersistentVolumeClaim: {ClaimName: a}}}]}
    volume-source-unknown: {additionalVolumes: [{name: files, mountPath: /files, volumeSource: {pvc: {name: a}}}]}
    volumes-reordered:
      from: {additionalVolumes: [{name: a, mountPath: /a, volumeSource: {emptyDir: {}}}, {name: b, mountPath: /b, volumeSource: {emptyDir: {}}}]}
      additionalVolumes: [{name: b, mountPath: /b, volumeSource: {emptyDir: {}}}, {name: a, mountPath: /a, volumeSource: {emptyDir: {}}}]
    volume-in-all:
      sidecars: [{name: exporter, image: exporter}]
      additionalVolumes: [{name: files, mountPath: /files, subPath: $(POD_NAMESPACE), isSubPathExpr: true, targetContainers: [all], volumeSource: {emptyDir: {medium: Memory}}}]
    volume-in-none: {additionalVolumes: [{name: files, mountPath: /files, targetContainers: [nobody], volumeSource: {emptyDir: {}}}]}
    volume-on-the-data: {additionalVolumes: [{name: files, mountPath: /home/postgres/pgdata, volumeSource: {emptyDir: {}}}]}
    volume-path-repeated:
      sidecars: [{name: exporter, image: exporter}]
      additionalVolumes:
        - {name: a, mountPath: /a, volumeSource: {emptyDir: {}}}
        - {name: a, mountPath: /a, targetContainers: [exporter], volumeSource: {emptyDir: {}}}
        - {name: c, mountPath: /a, volumeSource: {emptyDir: {}}}
    volume-named-as-the-data:
      additionalVolumes:
        - {name: pgdata, mountPath: /dumps, subPath: dumps, volumeSource: {emptyDir: {}}}
        - {name: pgdata, mountPath: /exports, subPath: exports, volumeSource: {emptyDir: {}}}
    volume-refused: {additionalVolumes: [{name: files, mountPath: /files, volumeSource: {secret: {name: a}}}]}

    sidecar:
      sidecars:
        - {name: exporter, image: exporter, command: [run, --quiet], ports: [{name: metrics, containerPort: 9187}],
           env: [{name: A, value: a}, {name: pod_name, value: b}], resources: {requests: {cpu: 50m}, limits: {cpu: 10m}}}
    sidecar-image: {from: {sidecars: [{name: a, image: "a:1"}]}, sidecars: [{name: a, image: "a:2"}]}
    sidecar-command: {from: {sidecars: [{name: a, image: a}]}, sidecars: [{name: a, image: a, command: [b]}]}
    sidecar-dropped-fields:
      from: {sidecars: [{name: a, image: a}]}
      sidecars: [{name: a, image: a, args: [b], securityContext: {runAsUser: 1}, volumeMounts: [{name: pgdata, mountPath: /b}]}]
    sidecar-unnamed: {sidecars: [{name: a, image: a}, {image: b}]}
    sidecar-repeated: {from: {sidecars: [{name: a, image: a}]}, sidecars: [{name: a, image: a}, {name: a, image: b}]}
    sidecars-reordered: {from: {sidecars: [{name: a, image: a}, {name: b, image: b}]}, sidecars: [{name: b, image: b}, {name: a, image: a}]}
    sidecar-without-image: {sidecars: [{name: a}]}
    sidecar-limit-alone: {from: {sidecars: [{name: a, image: a}]}, sidecars: [{name: a, image: a, resources: {limits: {memory: 1Gi}}}]}
    sidecar-ports-reordered:
      from: {sidecars: [{name: a, image: a, ports: [{containerPort: 1}, {containerPort: 2, protocol: TCP}]}]}
      sidecars: [{name: a, image: a, ports: [{containerPort: 2}, {containerPort: 1}]}]
    sidecar-port-in-two-protocols: {sidecars: [{name: a, image: a, ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]}]}
    sidecar-field-without-version: {sidecars: [{name: a, image: a, env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]}
    sidecar-field-dropped-anyway: {sidecars: [{name: a, image: a, env: [{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}

    init-container:
      initContainers:
        - {name: setup, image: busybox, command: [sh, -c], args: [date], workingDir: /, tty: false,
           env: [{name: A, value: ""}], envFrom: [{secretRef: {name: a}}],
           resources: {requests: {cpu: 1}, limits: {memory: 64Mi}},
           securityContext: {runAsUser: 0, privileged: false, capabilities: {drop: [ALL]}},
           volumeMounts: [{name: pgdata, mountPath: /data, readOnly: false}]}
    init-command: {from: {initContainers: [{name: i, image: a}]}, initContainers: [{name: i, image: a, args: [b], imagePullPolicy: Always}]}
    init-image: {from: {initContainers: [{name: i, image: "a:1"}]}, initContainers: [{name: i, image: "a:2"}]}
    init-security: {from: {initContainers: [{name: i, image: a}]}, initContainers: [{name: i, image: a, securityContext: {}}]}
    init-mount-respelt:
      from: {initContainers: [{name: i, image: a, volumeMounts: [{name: pgdata, mountPath: /a}]}]}
      initContainers: [{name: i, image: a, volumeMounts: [{name: pgdata, mountPath: /a, readOnly: false, subPath: ""}]}]
    init-empty-capabilities: {initContainers: [{name: i, image: a, securityContext: {capabilities: {add: []}}}]}
    init-empty-lists: {initContainers: [{name: i, image: a, env: [], ports: [], volumeMounts: [], args: []}]}
    init-empty-sources: {initContainers: [{name: i, image: a, envFrom: []}]}
    init-variable-repeated: {initContainers: [{name: i, image: a, env: [{name: A, value: a}, {name: A, value: b}]}]}
    init-restarted-with-probe: {initContainers: [{name: i, image: a, restartPolicy: Always, readinessProbe: {exec: {command: [a]}}}]}
    init-restarted-with-liveness: {initContainers: [{name: i, image: a, restartPolicy: Always, livenessProbe: {exec: {command: [a]}}}]}
    init-container-with-annotation: {initContainers: [{name: i, image: a}], podAnnotations: {a: b}}
    init-container-with-size: {initContainers: [{name: i, image: a}], volume: {size: 8Gi}}
    init-container-with-toleration: {initContainers: [{name: i, image: a}], tolerations: [{key: a}]}
    init-old-spelling: {init_containers: [{name: i, image: a}]}

    probe-short: {livenessProbe: {httpGet: {path: /liveness, port: 8008}}}
    probe-whole:
      livenessProbe:
        {httpGet: {path: /liveness, port: 8008, scheme: HTTP}, initialDelaySeconds: 0,
         timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
    probe-without-scheme:
      livenessProbe: {httpGet: {path: /, port: 8008}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
    probe-by-grpc:
      livenessProbe: {grpc: {port: 1}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
    probe-completed:
      from: {livenessProbe: {tcpSocket: {port: 5432}}}
      livenessProbe: {tcpSocket: {port: 5432}, timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}

    run-as: {spiloRunAsUser: 101, spiloRunAsGroup: 0, spiloFSGroup: 103}
    priority: {podPriorityClassName: high}
    priority-old-spelling: {pod_priority_class_name: high}
    scheduler: {schedulerName: packer}
    toleration: {tolerations: [{key: db, operator: Exists, effect: NoExecute, tolerationSeconds: 0}]}
    toleration-changed: {from: {tolerations: [{key: a}]}, tolerations: [{key: b}]}
    node-affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, preference: {matchExpressions: [{key: zone, operator: Exists}]}}
    node-affinity-empty: {nodeAffinity: {}}
    node-affinity-empty-values:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists, values: []}]}]
    spread: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]}
    spread-with-selector: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {a: b}}}]}
    spread-empty-labels: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {}}}]}
    spread-empty: {topologySpreadConstraints: []}
    pod-annotations: {podAnnotations: {example.com/a: b, example.com/empty: ""}}

    service-annotations: {serviceAnnotations: {a: all, b: all}, masterServiceAnnotations: {a: primary}, replicaServiceAnnotations: {b: replica}}
    load-balancers: {enableMasterLoadBalancer: true, enableReplicaLoadBalancer: true, allowedSourceRanges: [10.0.0.0/8]}
    load-balancer-of-other-team: {teamId: billing, enableMasterLoadBalancer: true, serviceAnnotations: {service.beta.kubernetes.io/aws-load-balancer-connection-idle-timeout: "60", external-dns.alpha.kubernetes.io/hostname: a}}
    no-load-balancer: {enableMasterLoadBalancer: false, allowedSourceRanges: [10.0.0.0/8]}
    load-balancers-old-spelling: {useLoadBalancer: false, replicaLoadBalancer: true}
    node-ports: {enableMasterLoadBalancer: true, enableMasterNodePort: true, masterNodePort: 30001, enableReplicaNodePort: true}
    node-port-not-enabled: {replicaNodePort: 30002}

    backup:
      {enableLogicalBackup: true, logicalBackupSchedule: "0 1 * * *", logicalBackupRetention: 3 days,
       podAnnotations: {a: b}, spiloFSGroup: 103, podPriorityClassName: high, tolerations: [{key: a}],
       topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]}
    backup-of-long-name: {metadata: {name: shop-db-with-a-name-that-is-as-long-as-that}, from: {metadata: {name: shop-db-with-a-name-that-is-as-long-as-that}}, enableLogicalBackup: true}

    pooler:
      connectionPooler:
        {numberOfInstances: 3, mode: session, schema: bouncer, user: pg_bouncer, dockerImage: bouncer,
         maxDBConnections: 100, resources: {requests: {cpu: "2"}, limits: {cpu: "1", memory: 1Gi}}}
    pooler-off: {enableConnectionPooler: false, connectionPooler: {mode: session}}
    pooler-for-replicas: {enableReplicaConnectionPooler: true}
    pooler-of-protected-user: {connectionPooler: {user: admin}}
    pooler-mode: {from: {enableConnectionPooler: true}, enableConnectionPooler: true, connectionPooler: {mode: session}}
    pooler-mode-as-the-default: {from: {enableConnectionPooler: true}, enableConnectionPooler: true, connectionPooler: {mode: transaction}}
    pooler-instances: {from: {enableConnectionPooler: true}, enableConnectionPooler: true, connectionPooler: {numberOfInstances: 4}}
    pooler-annotated: {from: {enableConnectionPooler: true}, enableConnectionPooler: true, podAnnotations: {a: b}}
    pooler-with-pod-fields:
      {from: {enableConnectionPooler: true}, enableConnectionPooler: true, spiloFSGroup: 103, tolerations: [{key: a}],
       tls: {secretName: db-tls, caFile: ca.crt, caSecretName: db-ca},
       nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}
    pooler-load-balancers:
      {enableConnectionPooler: true, enableReplicaConnectionPooler: true, masterServiceAnnotations: {a: b},
       enableMasterPoolerLoadBalancer: true, enableReplicaPoolerLoadBalancer: true}
    pooler-node-ports:
      {enableConnectionPooler: true, enableReplicaConnectionPooler: true, enableMasterPoolerNodePort: true,
       enableReplicaPoolerNodePort: true, replicaPoolerNodePort: 30003}
