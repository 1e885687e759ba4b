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
  endpoints: [{port: metrics}]
{{- end }}
{{- if .Values.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{- include "pgwarden.metadata" . }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
