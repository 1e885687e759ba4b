{{- define "pgwarden.uninstallHook" }}
metadata:
  name: pgwarden-uninstall
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
# `helm uninstall` runs this first. The rights exist only for as long as it does.
apiVersion: v1
kind: ServiceAccount
{{- include "pgwarden.uninstallHook" . }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{- include "pgwarden.uninstallHook" . }}
rules:
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], resourceNames: [pgwarden], verbs: [delete]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [postgresqls.acid.zalan.do], verbs: [get, update]}
  - {apiGroups: [acid.zalan.do], resources: [postgresqls], verbs: [list, patch]}
  - {apiGroups: [acid.zalan.do], resources: [postgresqls/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{- include "pgwarden.uninstallHook" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pgwarden-uninstall}
subjects:
  - {kind: ServiceAccount, name: pgwarden-uninstall, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
{{- include "pgwarden.uninstallHook" . }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
  namespace: {{ .Release.Namespace }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ include "pgwarden.strings" .Values.podLabels }}
      annotations: {{ include "pgwarden.strings" .Values.podAnnotations }}
    spec:
      serviceAccountName: pgwarden-uninstall
      restartPolicy: Never
      {{- include "pgwarden.podSettings" . | nindent 6 }}
      containers:
        - name: uninstall
          image: {{ .Values.image | quote }}
          args: [uninstall]
          {{ include "pgwarden.containerSecurity" . }}
