{{- define "pgwarden.metadata" }}
metadata:
  name: pgwarden
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: pgwarden}
{{- end }}

{{- define "pgwarden.podSettings" -}}
{{- with .Values.imagePullSecrets -}}
imagePullSecrets: {{ toJson . }}
{{ end -}}
# Kubernetes would otherwise set variables that begin with PGWARDEN_.
enableServiceLinks: false
securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "pgwarden.containerSecurity" -}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}
