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
{{- with .Values.nodeSelector -}}
nodeSelector: {{ toJson . }}
{{ end -}}
{{- with .Values.tolerations -}}
tolerations: {{ toJson . }}
{{ end -}}
{{- with .Values.affinity -}}
affinity: {{ toJson . }}
{{ end -}}
{{- with .Values.priorityClassName -}}
priorityClassName: {{ quote . }}
{{ end -}}
# Kubernetes would otherwise set variables that begin with PGWARDEN_.
enableServiceLinks: false
# The user is the image's, or the one that OpenShift assigns.
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{- define "pgwarden.containerSecurity" -}}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- /* Labels or annotations, whose values must be strings even after --set has made them numbers. */}}
{{- define "pgwarden.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}
{{- $_ := set $strings $key (toString $value) }}
{{- end }}
{{- toJson $strings }}
{{- end }}
