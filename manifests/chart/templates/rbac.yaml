apiVersion: v1
kind: ServiceAccount
{{- include "pgwarden.metadata" . }}
---
# pgwarden creates by server-side apply, for which `create` can be limited by name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{- include "pgwarden.metadata" . }}
rules:
  {{- if not .Values.validateOnly }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pgwarden], verbs: [get, create, patch, update]}
  {{- end }}
  {{- if not .Values.certManagerCertificate }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [pgwarden-tls], verbs: [get, create, patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{- include "pgwarden.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pgwarden}
subjects:
  - {kind: ServiceAccount, name: pgwarden, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pgwarden
rules:
  # Only who knows its uid gets doctor's report.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [pgwarden], verbs: [get]}
  {{- if not .Values.certManagerCertificate }}
  # The caBundles.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], resourceNames: [pgwarden], verbs: [get, patch]}
  {{- end }}
  {{- if and .Values.certManagerCertificate .Values.operatorNamespaces }}
  # The hook for the operator's own objects, which holds their names.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [pgwarden], verbs: [patch]}
  {{- end }}
  {{- if not .Values.validateOnly }}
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
  {{- if or .Values.bindings .Values.managedMode }}
  # Bindings and managed mode. To adopt a child again is to change its ownerReferences, for which
  # the admission plugin OwnerReferencesPermissionEnforcement demands `delete`.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
  {{- else if .Values.databaseChecks }}
  # The replication user's password.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  {{- end }}
  {{- if .Values.bindings }}
  # Bindings, and their CRD, which Helm does not upgrade.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [postgresqlbindings.pgwarden.dev], verbs: [get, list, watch, patch]}
  - {apiGroups: [pgwarden.dev], resources: [postgresqlbindings], verbs: [get, list, watch]}
  - {apiGroups: [pgwarden.dev], resources: [postgresqlbindings/status], verbs: [patch]}
  {{- end }}
  {{- if .Values.managedMode }}
  # Managed mode. It can grant Patroni `patch` on Pods only because it has that right itself.
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pgwarden
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pgwarden}
subjects:
  - {kind: ServiceAccount, name: pgwarden, namespace: {{ .Release.Namespace }}}
{{- if and .Values.bindings (not .Values.validateOnly) }}
---
# A servicebinding.io controller takes up the roles with this label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pgwarden-service-bindings
  labels: {servicebinding.io/controller: "true"}
rules:
  - {apiGroups: [pgwarden.dev], resources: [postgresqlbindings], verbs: [get, list, watch]}
{{- end }}
