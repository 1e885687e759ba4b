{{- if .Values.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{- include "pgwarden.metadata" . }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: pgwarden}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}, {port: metrics}]
{{- end }}
{{- if .Values.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{- include "pgwarden.metadata" . }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: pgwarden}
  # A cluster's series has that cluster's namespace, which pgwarden's own must not replace.
  endpoints: [{port: metrics, honorLabels: true}]
{{- end }}
{{- if .Values.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{- include "pgwarden.metadata" . }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: pgwarden-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {app.kubernetes.io/name: pgwarden, grafana_dashboard: "1"}
data:
  pgwarden.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
