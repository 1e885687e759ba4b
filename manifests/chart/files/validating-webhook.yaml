# Written by scripts/generate. This is what `pgwarden install --url` applies, without the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/managed-by: pgwarden
  name: pgwarden
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    url: https://pgwarden.example.com:8443/validate
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: request.operation != 'UPDATE' || object.?spec.orValue({}) != oldObject.?spec.orValue({}) || ['pgwarden.dev/trigger-switchover', 'pgwarden.dev/protect', 'pgwarden.dev/allow', 'acid.zalan.do/controller'].exists(key, object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue(''))
    name: update-changes-spec-or-annotations
  - expression: request.operation != 'DELETE' || oldObject.metadata.?annotations[?'pgwarden.dev/protect'].orValue('') == 'true'
    name: delete-of-protected
  matchPolicy: Exact
  name: postgresqls.pgwarden.dev
  rules:
  - apiGroups:
    - acid.zalan.do
    apiVersions:
    - "*"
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
    url: https://pgwarden.example.com:8443/validate
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: request.operation != 'UPDATE' || object.?spec.orValue({}) != oldObject.?spec.orValue({}) || ['postgres-operator.crunchydata.com/trigger-switchover', 'postgres-operator.crunchydata.com/pgbackrest-restore', 'postgres-operator.crunchydata.com/pgbackrest-backup', 'pgwarden.dev/protect', 'pgwarden.dev/allow'].exists(key, object.metadata.?annotations[?key].orValue('') != oldObject.metadata.?annotations[?key].orValue(''))
    name: update-changes-spec-or-annotations
  - expression: request.operation != 'DELETE' || oldObject.metadata.?annotations[?'pgwarden.dev/protect'].orValue('') == 'true'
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
    url: https://pgwarden.example.com:8443/validate/protected-namespace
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
    - "*"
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
    url: https://pgwarden.example.com:8443/validate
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
    url: https://pgwarden.example.com:8443/validate/protected-namespace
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
    url: https://pgwarden.example.com:8443/validate/protected-namespace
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
    url: https://pgwarden.example.com:8443/validate/protected-namespace
  failurePolicy: Ignore
  matchConditions:
  - expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    name: not-being-deleted
  - expression: oldObject.metadata.name.startsWith('pgdata-') || 'postgres-operator.crunchydata.com/instance' in oldObject.metadata.?labels.orValue({})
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
