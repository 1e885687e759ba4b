# Written by scripts/generate. This is what `pgwarden install --url` applies, without the caBundle.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    servicebinding.io/controller: "true"
  name: postgresqlbindings.pgwarden.dev
rules:
- apiGroups:
  - pgwarden.dev
  resources:
  - postgresqlbindings
  verbs:
  - get
  - list
  - watch
