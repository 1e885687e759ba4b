groups:
  - name: pgwarden
    rules:
      - alert: PgwardenDown
        expr: absent(pgwarden_leader)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No replica answers, so specs cannot change and v2 cannot be read."}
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
