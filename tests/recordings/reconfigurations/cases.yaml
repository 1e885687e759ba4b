# Changes to the operator itself. docs/development.md has the format.
clusters:
  plain: {postgresql: {version: "16"}}
  # It overrides most of the settings that a manifest can.
  pinned:
    metadata:
      labels: {owner: a}
      annotations: {example.com/cost: a, example.com/any-number: "true"}
    numberOfInstances: 3
    dockerImage: "example.com/spilo:1"
    resources: {requests: {cpu: 300m, memory: 1Gi}, limits: {cpu: "2", memory: 1Gi}}
    env: [{name: BACKUP_SCHEDULE, value: "0 1 * * *"}, {name: LOG_S3_BUCKET, value: own}]
    patroni: {initdb: {auth-host: md5}, failsafe_mode: false}
    podPriorityClassName: own
    spiloFSGroup: 7
    enableMasterLoadBalancer: false
  with-children:
    numberOfInstances: 1
    enableConnectionPooler: true
    enableLogicalBackup: true
    sidecars: [{name: exporter, image: "exporter:1"}]
  stopped: {numberOfInstances: 0}

changes:
  nothing: {}
  workers: {to: {workers: 7, resync_period: 1h}}
  image: {to: {docker_image: "example.com/spilo:2"}}
  image-as-the-default: {to: {docker_image: "ghcr.io/zalando/spilo-18:4.1-p2"}}
  image-lazily: {from: {enable_lazy_spilo_upgrade: true}, to: {docker_image: "example.com/spilo:2"}}
  memory-limit:
    from: {postgres_pod_resources: {default_memory_request: 100Mi, default_memory_limit: 500Mi}}
    to: {postgres_pod_resources: {default_memory_limit: 600Mi}}
  limit-without-requests: {to: {postgres_pod_resources: {default_memory_limit: 600Mi}}}
  cpu-respelt:
    from: {postgres_pod_resources: {default_cpu_request: "1"}}
    to: {postgres_pod_resources: {default_cpu_request: 1000m}}
  least-memory:
    from: {postgres_pod_resources: {default_memory_request: 100Mi, default_memory_limit: 500Mi}}
    to: {postgres_pod_resources: {min_memory_limit: 800Mi}}
  most-cpu: {to: {postgres_pod_resources: {max_cpu_request: 200m}}}
  request-to-limit:
    from: {postgres_pod_resources: {default_memory_request: 100Mi, default_memory_limit: 500Mi}}
    to: {set_memory_request_to_limit: true}
  one-instance: {from: {ignore_instance_limits_annotation_key: example.com/any-number}, to: {max_instances: 1}}
  no-instance: {to: {max_instances: 0}}
  two-instances: {to: {min_instances: 2}}
  to-config-maps: {from: {kubernetes_use_configmaps: false}, to: {kubernetes_use_configmaps: true}}
  to-etcd: {to: {etcd_host: "etcd.example.com:2379"}}
  store-beside-etcd: {from: {etcd_host: "etcd.example.com:2379"}, to: {kubernetes_use_configmaps: false}}
  shared-memory: {to: {enable_shm_volume: false}}
  version-variable: {to: {enable_pgversion_env_var: false}}
  forced-upgrade:
    to: {major_version_upgrade: {major_version_upgrade_mode: full, minimal_major_version: "17", target_major_version: "17"}}
  failsafe: {to: {patroni: {enable_patroni_failsafe_mode: true}}}
  label-added: {to: {kubernetes: {cluster_labels: {application: spilo, tier: db}}}}
  label-removed:
    from: {kubernetes: {cluster_labels: {application: spilo, tier: db}}}
    to: {kubernetes: {cluster_labels: {tier: null}}}
  role-label: {to: {kubernetes: {pod_role_label: role}}}
  inherited-label: {to: {kubernetes: {inherited_labels: [owner]}}}
  inherited-annotation: {to: {kubernetes: {inherited_annotations: [example.com/cost]}}}
  pod-annotation: {to: {kubernetes: {custom_pod_annotations: {example.com/a: b}}}}
  secret-names: {to: {kubernetes: {secret_name_template: "{cluster}-{username}"}}}
  superuser: {to: {users: {super_username: big_boss}}}
  service-account: {to: {kubernetes: {pod_service_account_name: other}}}
  grace-period: {to: {kubernetes: {pod_terminate_grace_period: 1m}}}
  grace-period-respelt: {to: {kubernetes: {pod_terminate_grace_period: 300s}}}
  group: {to: {kubernetes: {spilo_fsgroup: 103}}}
  priority: {to: {kubernetes: {pod_priority_class_name: high}}}
  anti-affinity: {to: {kubernetes: {enable_pod_antiaffinity: true}}}
  idle-topology-key: {to: {kubernetes: {pod_antiaffinity_topology_key: zone}}}
  toleration-added: {to: {kubernetes: {toleration: {key: a, operator: Exists}}}}
  toleration-changed: {from: {kubernetes: {toleration: {key: a, operator: Exists}}}, to: {kubernetes: {toleration: {key: b}}}}
  readiness-probe: {to: {kubernetes: {enable_readiness_probe: true}}}
  no-budgets: {to: {kubernetes: {enable_pod_disruption_budget: false}}}
  owners: {to: {kubernetes: {enable_owner_references: true}}}
  in-parallel: {to: {kubernetes: {pod_management_policy: parallel}}}
  retention: {to: {kubernetes: {persistent_volume_claim_retention_policy: {when_deleted: delete}}}}
  sidecar: {to: {sidecar_docker_images: {agent: agent}}}
  log-bucket: {to: {aws_or_gcp: {log_s3_bucket: logs}}}
  load-balancer: {to: {load_balancer: {enable_replica_load_balancer: true}}}
  backup-schedule: {to: {logical_backup: {logical_backup_schedule: "0 3 * * *"}}}
  pooler-image: {to: {connection_pooler: {connection_pooler_image: "example.com/pgbouncer:2"}}}
  pooler-mode: {to: {connection_pooler: {connection_pooler_mode: session}}}
  pooler-count: {to: {connection_pooler: {connection_pooler_number_of_instances: 3}}}
  environment-named: {to: &named {kubernetes: {pod_environment_configmap: pod-environment}}, environment: [{A: a}, {A: a}]}
  environment-edited: {from: *named, environment: [{BACKUP_SCHEDULE: "0 2 * * *"}, {BACKUP_SCHEDULE: "0 3 * * *"}]}
  environment-overruled: {from: *named, environment: [{}, {PGROOT: /a}]}
  wrong-section: {only: OperatorConfiguration, to: {kubernetes: {docker_image: "example.com/spilo:2"}, enable_readiness_probe: true}}

  # Most of these stop the operator, or all its syncs.
  request-to-no-limit: {to: {set_memory_request_to_limit: true}}
  yes-for-true: {only: ConfigMap, to: {enable_shm_volume: "yes"}}
  one-for-true: {only: ConfigMap, to: {enable_shm_volume: "1", max_instances: "0x2", workers: "1_0"}}
  fraction: {only: ConfigMap, to: {max_instances: "1.0"}}
  days: {to: {resync_period: 1d}}
  no-resync: {to: {resync_period: 0s}}
  no-workers: {to: {workers: 0}}
  least-above-most: {to: {min_instances: 3, max_instances: 2}}
  pooler-as-superuser: {to: {connection_pooler: {connection_pooler_user: postgres}}}
  no-pooler: {to: {connection_pooler: {connection_pooler_number_of_instances: 0}}}
  two-colons: {to: {sidecar_docker_images: {agent: "agent:1"}}}
  comma-in-quotes: {only: ConfigMap, to: {kubernetes: {custom_pod_annotations: "example.com/a:'b,c'"}}}
  empty-environment-name: {to: {kubernetes: {pod_environment_configmap: ""}}}
  account-definition: {to: {kubernetes: {pod_service_account_definition: "{kind: Pod, apiVersion: v1}"}}}
  no-port: {to: {logging_rest_api: {api_port: 70000}}}
  no-patroni-interval: {to: {timeouts: {patroni_api_check_interval: 0s}}}
  unknown-order: {to: {kubernetes: {pod_management_policy: random}}}
  no-amount: {to: {postgres_pod_resources: {default_memory_limit: 1GB}}}
  sidecars-as-text: {only: ConfigMap, to: {sidecars: agent}}
  no-kubernetes-section: {only: OperatorConfiguration, to: {kubernetes: null}}

upgrades:
  defaults: {}
  all-held:
    from: &held
      docker_image: "example.com/spilo:2"
      kubernetes_use_configmaps: false
      connection_pooler: {connection_pooler_image: "example.com/pgbouncer:1"}
  on-config-maps: {from: {docker_image: "example.com/spilo:2", kubernetes_use_configmaps: true}}
  without-budgets: {from: {<<: *held, kubernetes: {enable_pod_disruption_budget: false}}}
  lazily: {from: {enable_lazy_spilo_upgrade: true, kubernetes_use_configmaps: false}}
  with-the-store: {from: *held, to: {kubernetes_use_configmaps: true}}
