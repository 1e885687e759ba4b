groups:
  - name: pgwarden
    rules:
      - alert: PgwardenDown
        expr: absent(pgwarden_leader)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No replica answers, so specs cannot change and v2beta1 cannot be read."}
      - alert: PgwardenCertificateExpiring
        expr: min(pgwarden_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations: {summary: "The serving certificate expires within a week and has not been renewed."}
      - alert: PgwardenHasNoLeader
        expr: max(pgwarden_leader) == 0 and max(pgwarden_reconciler_enabled) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "No replica holds the Lease, so status goes stale and no switchover runs."}
      - alert: PgwardenWatchBroken
        expr: max by (kind) (pgwarden_broken_watches) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A watch keeps failing, so status goes stale; pgwarden doctor has the cause."}
      - alert: PgwardenCallsFailing
        expr: sum by (route) (rate(pgwarden_reviews_total{result=~"rejected|failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Calls are rejected, or conversions fail."}
      - alert: PgwardenSlow
        expr: histogram_quantile(0.99, sum by (le, route) (rate(pgwarden_review_duration_seconds_bucket{route!="/convert"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Reviews take over a second; the mutating hooks are skipped after two."}
      - alert: PgwardenReconcilesFailing
        expr: sum(rate(pgwarden_reconciles_total{result="error"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The reconciler keeps failing; its log names the resource."}
  # These need honor_labels on the scrape, or its own namespace takes the place of the cluster's.
  - name: pgwarden-clusters
    rules:
      - alert: PostgresqlNotAvailable
        expr: max by (namespace, name) (pgwarden_cluster_available) == 0 and max by (namespace, name) (pgwarden_cluster_instances) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} accepts no writes."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlNotReady
        expr: max by (namespace, name) (pgwarden_cluster_ready) == 0
        # The operator can take its resync period, 30 minutes, to pick a change up.
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has not been what its manifest asks for in an hour."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlReplicaDown
        expr: max by (namespace, name) (pgwarden_cluster_instances - (pgwarden_cluster_ready_instances > 0)) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} lacks {{ $value }} of its instances."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlReplicaLagging
        # By Spilo's default, Patroni promotes no replica that is further behind than this.
        expr: max by (namespace, name) (pgwarden_cluster_replication_lag_bytes) > 32 * 1024 * 1024
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A replica of {{ $labels.namespace }}/{{ $labels.name }} is {{ $value | humanize1024 }}B behind."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlPaused
        expr: max by (namespace, name) (pgwarden_cluster_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Patroni in {{ $labels.namespace }}/{{ $labels.name }} has been paused for an hour, and would not fail over."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlDrifted
        expr: max by (namespace, name) (pgwarden_cluster_drifted) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The database of {{ $labels.namespace }}/{{ $labels.name }} has more than its manifest declares."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlArchivingFailing
        expr: max by (namespace, name) (pgwarden_cluster_continuous_archiving) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} does not archive its WAL."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlBackupFailing
        expr: max by (namespace, name) (pgwarden_cluster_last_backup_succeeded) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last logical backup of {{ $labels.namespace }}/{{ $labels.name }} has failed, is stuck or is overdue."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlStorageUnhealthy
        expr: max by (namespace, name) (pgwarden_cluster_storage_healthy) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A volume of {{ $labels.namespace }}/{{ $labels.name }} is almost full or being deleted, or a slot holds much WAL."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
      - alert: PostgresqlCertificateExpiring
        expr: max by (namespace, name) (pgwarden_cluster_certificate_valid) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.namespace }}/{{ $labels.name }} ends within 14 days."
          description: "pgwarden status {{ $labels.name }} -n {{ $labels.namespace }} has the cause."
