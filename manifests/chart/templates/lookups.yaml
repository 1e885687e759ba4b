{{- if .Values.lookups }}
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
kind: ClusterRoleBinding
metadata:
  name: pgwarden-lookups
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pgwarden-lookups}
subjects:
  - {kind: ServiceAccount, name: pgwarden, namespace: {{ .Release.Namespace }}}
{{- end }}
