# Written by scripts/generate, from the chart with validateOnly=false.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pgwarden
  namespace: pgwarden
  labels: {app.kubernetes.io/name: pgwarden}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: pgwarden}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pgwarden
  namespace: pgwarden
  labels: {app.kubernetes.io/name: pgwarden}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pgwarden
  namespace: pgwarden
  labels: {app.kubernetes.io/name: pgwarden}
data:
  config.yaml: "{}"
---
# Secrets are not among these. They are looked up only where bindings or managed mode have the right.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pgwarden-lookups
rules:
  - {apiGroups: [""], resources: [namespaces, services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list]}
  - {apiGroups: [""], resources: [resourcequotas, limitranges], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  # The Pods tell whose claim is the primary's.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get]}
  - {apiGroups: [acid.zalan.do], resources: [postgresqls], verbs: [get, list, watch]}
  - {apiGroups: [postgres-operator.crunchydata.com], resources: [postgresclusters], verbs: [get, list, watch]}
  # Whether those two kinds exist.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [postgresqls.acid.zalan.do, postgresclusters.postgres-operator.crunchydata.com], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pgwarden
rules:
  # Only who knows its uid gets doctor's report.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [pgwarden], verbs: [get]}
  # The caBundles.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], resourceNames: [pgwarden], verbs: [get, patch]}
  # Its own registration, and the one CRD.
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [pgwarden], verbs: [get, list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [postgresqls.acid.zalan.do], verbs: [get, list, watch, create, patch, update]}
  # Status, switchover and spec.service.
  - {apiGroups: [acid.zalan.do], resources: [postgresqls], verbs: [get, list, watch, patch]}
  - {apiGroups: [acid.zalan.do], resources: [postgresqls/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  # The poolers, the logical backups and the volumes.
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps, endpoints], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}
  # Bindings and managed mode. To adopt a child again is to change its ownerReferences, for which
  # the admission plugin OwnerReferencesPermissionEnforcement demands `delete`.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
  # Bindings, and their CRD, which Helm does not upgrade.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [postgresqlbindings.pgwarden.dev], verbs: [get, list, watch, patch]}
  - {apiGroups: [pgwarden.dev], resources: [postgresqlbindings], verbs: [get, list, watch]}
  - {apiGroups: [pgwarden.dev], resources: [postgresqlbindings/status], verbs: [patch]}
  # Managed mode. It can grant Patroni `patch` on Pods only because it has that right itself.
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
---
# A servicebinding.io controller takes up the roles with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pgwarden-service-bindings
  labels: {servicebinding.io/controller: "true"}
rules:
  - {apiGroups: [pgwarden.dev], resources: [postgresqlbindings], verbs: [get, list, watch]}

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pgwarden-lookups
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pgwarden-lookups}
subjects:
  - {kind: ServiceAccount, name: pgwarden, namespace: pgwarden}

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pgwarden
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pgwarden}
subjects:
  - {kind: ServiceAccount, name: pgwarden, namespace: pgwarden}
---
# pgwarden creates by server-side apply, for which `create` can be limited by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pgwarden
  namespace: pgwarden
  labels: {app.kubernetes.io/name: pgwarden}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pgwarden], verbs: [get, create, patch, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [pgwarden-tls], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pgwarden
  namespace: pgwarden
  labels: {app.kubernetes.io/name: pgwarden}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pgwarden}
subjects:
  - {kind: ServiceAccount, name: pgwarden, namespace: pgwarden}
---
apiVersion: v1
kind: Service
metadata:
  name: pgwarden
  namespace: pgwarden
  labels: {app.kubernetes.io/name: pgwarden}
spec:
  selector: {app.kubernetes.io/name: pgwarden}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pgwarden
  namespace: pgwarden
  labels: {app.kubernetes.io/name: pgwarden}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: pgwarden}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {"app.kubernetes.io/name":"pgwarden"}
      # The file is read at the start, so a change must make new Pods.
      annotations: {"pgwarden.dev/config":"44136fa355b3678a"}
    spec:
      serviceAccountName: pgwarden
      terminationGracePeriodSeconds: 40
      # Kubernetes would otherwise set variables that begin with PGWARDEN_.
      enableServiceLinks: false
      # The user is the image's, or the one that OpenShift assigns.
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: pgwarden}
      containers:
        - name: pgwarden
          image: "pgwarden:0.1.0"
          args:
            - serve
            - --listen=[::]:8443
            - --metrics-listen=[::]:8080
            - --config=/etc/pgwarden/config/config.yaml
            - --log-format=json
            - --cert-secret=pgwarden-tls
            - --cert-host=pgwarden.pgwarden.svc
          ports:
            - {name: https, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {"limits":{"memory":"1Gi"},"requests":{"cpu":"50m","memory":"128Mi"}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/pgwarden/config, readOnly: true}
      volumes:
        - {name: config, configMap: {name: pgwarden}}

---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: pgwarden
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /mutate/status
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: '!has(request.options.fieldManager) || request.options.fieldManager
      != ''pgwarden'''
    name: not-written-by-pgwarden
  matchPolicy: Exact
  name: status.pgwarden.dev
  rules:
  - apiGroups:
    - acid.zalan.do
    apiVersions:
    - '*'
    operations:
    - UPDATE
    resources:
    - postgresqls/status
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /mutate/crd
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: request.name == 'postgresqls.acid.zalan.do'
    name: only-the-postgresql-crd
  - expression: '!has(request.options.fieldManager) || request.options.fieldManager
      != ''pgwarden'''
    name: not-written-by-pgwarden
  matchPolicy: Exact
  name: crd.pgwarden.dev
  rules:
  - apiGroups:
    - apiextensions.k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - customresourcedefinitions
  sideEffects: None
  timeoutSeconds: 2

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: pgwarden
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /validate
      port: 443
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: request.operation != 'UPDATE' || object.?spec.orValue({}) != oldObject.?spec.orValue({})
      || ['pgwarden.dev/trigger-switchover', 'pgwarden.dev/protect', 'pgwarden.dev/allow',
      'acid.zalan.do/controller'].exists(key, object.metadata.?annotations[?key].orValue('')
      != oldObject.metadata.?annotations[?key].orValue(''))
    name: update-changes-spec-or-annotations
  - expression: request.operation != 'DELETE' || oldObject.metadata.?annotations[?'pgwarden.dev/protect'].orValue('')
      == 'true'
    name: delete-of-protected
  matchPolicy: Exact
  name: postgresqls.pgwarden.dev
  rules:
  - apiGroups:
    - acid.zalan.do
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - postgresqls
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /validate
      port: 443
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: request.operation != 'UPDATE' || object.?spec.orValue({}) != oldObject.?spec.orValue({})
      || ['postgres-operator.crunchydata.com/trigger-switchover', 'postgres-operator.crunchydata.com/pgbackrest-restore',
      'postgres-operator.crunchydata.com/pgbackrest-backup', 'pgwarden.dev/protect',
      'pgwarden.dev/allow'].exists(key, object.metadata.?annotations[?key].orValue('')
      != oldObject.metadata.?annotations[?key].orValue(''))
    name: update-changes-spec-or-annotations
  - expression: request.operation != 'DELETE' || oldObject.metadata.?annotations[?'pgwarden.dev/protect'].orValue('')
      == 'true'
    name: delete-of-protected
  matchPolicy: Exact
  name: postgresclusters.pgwarden.dev
  rules:
  - apiGroups:
    - postgres-operator.crunchydata.com
    apiVersions:
    - v1beta1
    - v1
    operations:
    - CREATE
    - UPDATE
    - DELETE
    resources:
    - postgresclusters
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /validate/protected-namespace
      port: 443
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  matchPolicy: Exact
  name: protected-namespaces.pgwarden.dev
  namespaceSelector:
    matchExpressions:
    - key: pgwarden.dev/protect
      operator: In
      values:
      - "true"
  rules:
  - apiGroups:
    - acid.zalan.do
    apiVersions:
    - '*'
    operations:
    - DELETE
    resources:
    - postgresqls
  - apiGroups:
    - postgres-operator.crunchydata.com
    apiVersions:
    - v1beta1
    - v1
    operations:
    - DELETE
    resources:
    - postgresclusters
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - namespaces
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /validate
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: oldObject == null || object.?spec.orValue({}) != oldObject.?spec.orValue({})
    name: changes-spec
  matchPolicy: Exact
  name: postgresqlbindings.pgwarden.dev
  rules:
  - apiGroups:
    - pgwarden.dev
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - postgresqlbindings
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /validate/protected-namespace
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  matchPolicy: Exact
  name: namespaces.pgwarden.dev
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - namespaces
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /validate/protected-namespace
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: oldObject.metadata.name in ['postgresqls.acid.zalan.do', 'postgresclusters.postgres-operator.crunchydata.com']
    name: of-clusters
  matchPolicy: Exact
  name: crds.pgwarden.dev
  rules:
  - apiGroups:
    - apiextensions.k8s.io
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - customresourcedefinitions
  sideEffects: None
  timeoutSeconds: 5
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: pgwarden
      namespace: pgwarden
      path: /validate/protected-namespace
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: oldObject.metadata.name.startsWith('pgdata-') || 'postgres-operator.crunchydata.com/instance'
      in oldObject.metadata.?labels.orValue({})
    name: of-an-instance
  matchPolicy: Exact
  name: claims.pgwarden.dev
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - persistentvolumeclaims
  sideEffects: None
  timeoutSeconds: 2
