# Written by scripts/generate. This is what `pgwarden install --url` applies, without the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  labels:
    app.kubernetes.io/managed-by: pgwarden
  name: pgwarden
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    url: https://pgwarden.example.com:8443/mutate/status
  failurePolicy: Ignore
  matchConditions:
  - expression: "!has(request.options.fieldManager) || request.options.fieldManager != 'pgwarden'"
    name: not-written-by-pgwarden
  matchPolicy: Exact
  name: status.pgwarden.dev
  rules:
  - apiGroups:
    - acid.zalan.do
    apiVersions:
    - "*"
    operations:
    - UPDATE
    resources:
    - postgresqls/status
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions:
  - v1
  clientConfig:
    url: https://pgwarden.example.com:8443/mutate/crd
  failurePolicy: Ignore
  matchConditions:
  - expression: request.name == 'postgresqls.acid.zalan.do'
    name: only-the-postgresql-crd
  - expression: "!has(request.options.fieldManager) || request.options.fieldManager != 'pgwarden'"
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
