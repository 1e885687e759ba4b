# Every setting that shapes a child. docs/development.md has the format.
- settings:
    docker_image: "example.com/spilo:2"
    enable_spilo_wal_path_compat: true
    enable_pgversion_env_var: false
    enable_shm_volume: false
    users: {super_username: big_boss, replication_username: copier}
    teams_api: {pam_role_name: staff, pam_configuration: "https://login.example.com uid"}
    patroni: {enable_patroni_failsafe_mode: true}
  cases:
    spilo: &children {enableLogicalBackup: true, enableConnectionPooler: true, enableReplicaConnectionPooler: true}
    spilo-image-as-the-default: {dockerImage: "example.com/spilo:2"}
    spilo-shm-on: {enableShmVolume: true}
    spilo-failsafe-off: {patroni: {failsafe_mode: false}}
    spilo-clone: {clone: {cluster: shop-old}, sidecars: [{name: a, image: a}]}
- settings: {etcd_host: "etcd.example.com:2379", kubernetes_use_configmaps: true}
  cases: {etcd: {}}
- settings: {kubernetes_use_configmaps: true}
  cases: {config-maps: {}}
- settings: {kubernetes_use_configmaps: false}
  cases: {endpoints: {}}
- settings: {enable_lazy_spilo_upgrade: true}
  cases:
    lazy-image: {dockerImage: "example.com/spilo:1"}
    lazy-sidecar-image: {from: {sidecars: [{name: a, image: "a:1"}]}, sidecars: [{name: a, image: "a:2"}]}
- settings: {min_instances: 2, max_instances: 3, ignore_instance_limits_annotation_key: example.com/any-number}
  cases:
    too-few: {numberOfInstances: 0}
    too-many: {numberOfInstances: 5}
    any-number: {numberOfInstances: 5, metadata: {annotations: {example.com/any-number: "true"}}}
    lone-standby: {numberOfInstances: 1, standby: {s3_wal_path: "s3://a/b"}}
    lone-standby-by-variable: {numberOfInstances: 1, env: [{name: STANDBY_WALE_S3_PREFIX, value: "s3://a/b"}]}
- settings:
    major_version_upgrade: {major_version_upgrade_mode: full, minimal_major_version: "16", target_major_version: "17"}
  cases:
    version-below-the-minimum: {from: {postgresql: {version: "14"}}, postgresql: {version: "15"}, enableLogicalBackup: true}

- settings:
    ignore_resources_limits_annotation_key: example.com/any-amount
    postgres_pod_resources:
      {default_cpu_request: 100m, default_memory_request: 100Mi, default_cpu_limit: "1", default_memory_limit: 500Mi,
       min_cpu_limit: 250m, min_memory_limit: 250Mi, max_cpu_request: "2", max_memory_request: 4Gi}
    connection_pooler:
      {connection_pooler_default_cpu_request: 500m, connection_pooler_default_memory_request: 90Mi,
       connection_pooler_default_cpu_limit: "3", connection_pooler_default_memory_limit: 95Mi}
    logical_backup: {logical_backup_cpu_request: 20m, logical_backup_memory_limit: 50Mi}
  cases:
    amounts: *children
    amounts-as-the-defaults: {resources: {requests: {cpu: "0.1"}, limits: {memory: 500Mi, cpu: "0"}}}
    amounts-below: {resources: {requests: {cpu: 10m}, limits: {cpu: 100m, memory: 100Mi}}}
    amounts-above: {resources: {requests: {cpu: "4", memory: 8Gi}}}
    amounts-unbounded: {resources: {requests: {cpu: "4"}, limits: {memory: 200Mi}}, metadata: {annotations: {example.com/any-amount: "true"}}}
    amounts-of-sidecar: {sidecars: [{name: a, image: a, resources: {requests: {cpu: "4"}, limits: {memory: 110Mi}}}], initContainers: [{name: i, image: a}]}
- settings:
    postgres_pod_resources: {min_cpu_limit: 250m, min_memory_limit: 250Mi, max_cpu_request: "1"}
  cases: {bounds-alone: {}}
- settings:
    set_memory_request_to_limit: true
    postgres_pod_resources: {default_memory_request: 100Mi, default_memory_limit: 500Mi}
  cases:
    request-to-limit: *children
    request-to-own-limit: {resources: {limits: {memory: 2Gi}}}
    request-to-lower-limit: {resources: {limits: {memory: 200Mi}}, sidecars: [{name: a, image: a}]}

- settings:
    kubernetes:
      cluster_labels: {app: db, tier: one}
      cluster_name_label: database
      pod_role_label: role
      inherited_labels: [owner, team, tier]
      inherited_annotations: [example.com/cost, example.com/both]
      downscaler_annotations: ["downscaler/.*"]
      ignored_annotations: [example.com/ignored]
      custom_pod_annotations: {example.com/pod: a, example.com/both: a}
      secret_name_template: "{cluster}-{username}"
      pdb_name_format: "{cluster}-budget"
      enable_owner_references: true
  cases:
    names: *children
    inherited-label: {<<: *children, metadata: {labels: {owner: a, team: b, other: c}}}
    inherited-selector-label: {metadata: {labels: {tier: one}}}
    inherited-annotation:
      {<<: *children, from: *children, podAnnotations: {example.com/pod: b, example.com/both: b},
       metadata: {annotations: {example.com/cost: a, example.com/both: c, downscaler/uptime: never}}}
    ignored-annotation: {<<: *children, from: *children, podAnnotations: {example.com/ignored: a}}
    second-owner: {metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: app, uid: "1234"}]}}
- settings:
    kubernetes:
      pod_service_account_name: database
      pod_terminate_grace_period: 1m30s
      pod_management_policy: parallel
      pod_priority_class_name: usual
      spilo_runasuser: 101
      spilo_runasgroup: 103
      spilo_fsgroup: 104
      spilo_privileged: true
      additional_pod_capabilities: [sys_nice]
      toleration: {key: db, operator: Exists}
      enable_readiness_probe: true
      share_pgsocket_with_sidecars: true
      persistent_volume_claim_retention_policy: {when_deleted: delete, when_scaled: delete}
  cases:
    pods: *children
    pods-as-the-defaults: {podPriorityClassName: usual, spiloRunAsUser: 101, spiloFSGroup: 104}
    pods-overridden: {podPriorityClassName: high, spiloRunAsGroup: 0}
    pods-own-toleration: {tolerations: [{key: a}]}
    pods-with-sidecar: {sidecars: [{name: a, image: a}]}
- settings: {kubernetes: {spilo_allow_privilege_escalation: false, enable_pod_disruption_budget: false}}
  cases: {no-budget: *children}
- settings: {kubernetes: {pdb_master_label_selector: false}}
  cases:
    budget-for-all: {}
    budget-for-strict-mode: {patroni: {synchronous_mode: true, synchronous_mode_strict: true, synchronous_node_count: 2}}
    budget-for-strict-mode-without-count: {patroni: {synchronous_mode: true, synchronous_mode_strict: true}}
- settings: {kubernetes: {enable_sidecars: false, enable_init_containers: false}}
  cases:
    sidecars-disabled: {sidecars: [{name: a, image: a}]}
    init-containers-disabled: {initContainers: [{name: i, image: a}]}
- settings: {kubernetes: {enable_pod_antiaffinity: true, node_readiness_label: {state: ready}}}
  cases:
    apart: *children
    apart-of-other-team: {teamId: billing}
    readiness-label-by-default: &on-ssd
      enableConnectionPooler: true
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: disk, operator: In, values: [ssd]}]
            - matchFields: [{key: metadata.name, operator: In, values: [a]}]
- settings:
    kubernetes:
      {enable_pod_antiaffinity: true, pod_antiaffinity_preferred_during_scheduling: true, pod_antiaffinity_topology_key: zone,
       node_readiness_label: {state: ready}, node_readiness_label_merge: AND}
  cases:
    readiness-label-and: *on-ssd
    readiness-label-beside-preference:
      nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}
- settings: {kubernetes: {node_readiness_label: {state: ready}, node_readiness_label_merge: OR}}
  cases: {readiness-label-or: *on-ssd}

- settings:
    kubernetes: {pod_environment_configmap: pod-environment, pod_environment_secret: pod-secrets}
    aws_or_gcp: {wal_s3_bucket: wal, log_s3_bucket: logs}
    logical_backup: {logical_backup_cronjob_environment_secret: job-secrets}
  among:
    - {kind: ConfigMap, metadata: {name: pod-environment}, data: {B: b, WAL_S3_BUCKET: other, SCOPE: a, SHARED: c, SSL_CA_FILE: /a}}
    - {kind: Secret, metadata: {name: pod-secrets}, stringData: {SHARED: a, A: a}}
    - {kind: Secret, metadata: {name: job-secrets}, stringData: {TOKEN: a}}
  cases:
    environment: *children
    environment-overridden: {env: [{name: b, value: own}, {name: LOG_S3_BUCKET, value: own}], tls: {secretName: db-tls, caFile: ca.crt}}
    environment-repeated: {env: [{name: B, value: b}]}
    clone-from-s3: &clone {clone: {cluster: shop-old, timestamp: "2026-01-01T00:00:00+00:00"}}
- settings:
    aws_or_gcp:
      {wal_gs_bucket: wal, gcp_credentials: /keys/key.json, additional_secret_mount: keys,
       additional_secret_mount_path: /keys, kube_iam_role: database}
    logical_backup: {logical_backup_provider: gcs, logical_backup_google_application_credentials: /keys/key.json}
  cases:
    google: {<<: *children, sidecars: [{name: a, image: a}]}
    google-with-annotations: {<<: *children, podAnnotations: {a: b}}
    clone-from-google: *clone
- settings:
    aws_or_gcp: {wal_az_storage_account: wal, irsa_role_arn: "arn:aws:iam::1:role/db"}
    logical_backup:
      {logical_backup_provider: az, logical_backup_azure_storage_account_name: account,
       logical_backup_azure_storage_container: dumps, logical_backup_azure_storage_account_key: planted-credential}
  cases:
    azure: *children
    clone-from-azure: *clone
    standby-with-role: {standby: {s3_wal_path: "s3://a/b"}}
- settings:
    logical_backup:
      {logical_backup_docker_image: dumper, logical_backup_schedule: "0 2 * * *", logical_backup_job_prefix: dump-,
       logical_backup_s3_bucket: dumps, logical_backup_s3_bucket_prefix: pg, logical_backup_s3_region: north,
       logical_backup_s3_endpoint: "https://s3.example.com", logical_backup_s3_sse: AES256,
       logical_backup_s3_retention_time: 2 weeks, logical_backup_s3_access_key_id: planted-credential,
       logical_backup_s3_secret_access_key: planted-credential, logical_backup_successful_jobs_history_limit: 0,
       logical_backup_failed_jobs_history_limit: 5, logical_backup_ttl_seconds_after_finished: 60,
       logical_backup_memory_request: 60Mi, logical_backup_cpu_limit: 300m}
    connection_pooler:
      {connection_pooler_image: bouncer, connection_pooler_number_of_instances: 1, connection_pooler_mode: session,
       connection_pooler_schema: bouncer, connection_pooler_user: pg_bouncer, connection_pooler_max_db_connections: 90}
  cases: {backup-and-pooler: *children}

- settings:
    load_balancer:
      {enable_master_load_balancer: true, enable_replica_load_balancer: true, enable_master_pooler_load_balancer: true,
       enable_replica_pooler_load_balancer: true, external_traffic_policy: Local, db_hosted_zone: DB.example.org,
       custom_service_annotations: {a: all, b: all}, master_dns_name_format: "{cluster}.{hostedzone}",
       replica_dns_name_format: "r.{cluster}.{team}", master_legacy_dns_name_format: "old.{cluster}.{namespace}",
       replica_legacy_dns_name_format: "old-r.{cluster}.{team}"}
  cases:
    balanced: {<<: *children, serviceAnnotations: {a: own}}
    balanced-turned-off: {<<: *children, enableMasterLoadBalancer: false, enableReplicaPoolerLoadBalancer: false}
- settings:
    load_balancer:
      {enable_master_node_port: true, enable_replica_node_port: true, enable_master_pooler_node_port: true,
       enable_replica_pooler_node_port: true}
  cases:
    on-nodes: {<<: *children, masterNodePort: 30004, enableReplicaNodePort: false, enableReplicaLoadBalancer: true}

- settings:
    sidecar_docker_images: {shipper: shipper, agent: agent}
    scalyr: {scalyr_api_key: planted-credential, scalyr_image: scalyr, scalyr_cpu_limit: "2"}
  cases:
    sidecar-images: {}
    sidecar-image-overridden: {sidecars: [{name: shipper, image: own}]}
# The CRD of 2.0.1 takes no list here.
- only: OperatorConfiguration
  is_odd: true
  settings:
    sidecars:
      - {name: exporter, image: exporter, args: [--quiet], env: [{name: A, value: a}, {name: POD_NAME, value: b}],
         volumeMounts: [{name: dshm, mountPath: /shm}], securityContext: {runAsNonRoot: true}}
  cases:
    whole-sidecar: {additionalVolumes: [{name: a, mountPath: /a, targetContainers: [exporter], volumeSource: {emptyDir: {}}}]}
    whole-sidecar-overridden: {sidecars: [{name: exporter, image: own}]}
- only: OperatorConfiguration
  settings:
    kubernetes:
      liveness_probe:
        {httpGet: {path: /liveness, port: 8008, scheme: HTTP}, timeoutSeconds: 1, periodSeconds: 20, successThreshold: 1, failureThreshold: 3}
  cases: {shared-probe: {}}
- only: OperatorConfiguration
  is_odd: true
  settings:
    sidecars: [{name: exporter, image: exporter, readinessProbe: {tcpSocket: {port: 9187}}}]
  cases: {whole-sidecar-with-short-probe: {postgresql: {parameters: {work_mem: 8MB}}}}
- only: ConfigMap
  is_odd: true
  settings:
    {enable_sidecars: "", enable_init_containers: "", enable_shm_volume: "", enable_pod_disruption_budget: "",
     pdb_master_label_selector: "", kubernetes_use_configmaps: "", spilo_allow_privilege_escalation: "",
     enable_patroni_failsafe_mode: "", enable_master_load_balancer: "", enable_pgversion_env_var: "", pam_role_name: "",
     logical_backup_ttl_seconds_after_finished: "", connection_pooler_max_db_connections: "", spilo_fsgroup: ""}
  cases:
    empty-values: {<<: *children, sidecars: [{name: a, image: a}], initContainers: [{name: i, image: a}]}
