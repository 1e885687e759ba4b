apiVersion: v1
kind: ConfigMap
{{- include "pgwarden.metadata" . }}
data:
  config.yaml: {{ toYaml .Values.config | quote }}
---
apiVersion: v1
kind: Service
{{- include "pgwarden.metadata" . }}
spec:
  selector: {app.kubernetes.io/name: pgwarden}
  ports:
    - {name: https, port: 443, targetPort: https}
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{- include "pgwarden.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: pgwarden}
---
apiVersion: apps/v1
kind: Deployment
{{- include "pgwarden.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: pgwarden}
  strategy:
    rollingUpdate: {maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}, maxSurge: 1}
  template:
    metadata:
      labels: {{ include "pgwarden.strings" (merge (dict "app.kubernetes.io/name" "pgwarden") (.Values.podLabels | default dict)) }}
      # The file is read at the start, so a change must make new Pods.
      {{- $config := dict "pgwarden.dev/config" (toYaml .Values.config | sha256sum | trunc 16) }}
      annotations: {{ include "pgwarden.strings" (merge $config (.Values.podAnnotations | default dict)) }}
    spec:
      serviceAccountName: pgwarden
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      terminationGracePeriodSeconds: 40
      {{- include "pgwarden.podSettings" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: pgwarden}
      containers:
        - name: pgwarden
          image: {{ .Values.image | quote }}
          args:
            - serve
            - --listen={{ .Values.listenAddress }}:{{ .Values.port }}
            - --metrics-listen={{ .Values.listenAddress }}:{{ .Values.metricsPort }}
            - --config=/etc/pgwarden/config/config.yaml
            - --log-format=json
            {{- if .Values.certManagerCertificate }}
            - --cert-dir=/etc/pgwarden/tls
            {{- else }}
            - --cert-secret=pgwarden-tls
            - --cert-host=pgwarden.{{ .Release.Namespace }}.svc
            {{- end }}
            {{- if .Values.clientCaConfigMap }}
            - --client-ca-file=/etc/pgwarden/client-ca/ca.crt
            {{- end }}
            {{- if .Values.validateOnly }}
            - --no-reconciler
            {{- end }}
            {{- if kindIs "bool" .Values.databaseChecks }}
            - --{{ if not .Values.databaseChecks }}no-{{ end }}database-checks
            {{- end }}
            {{- if not .Values.bindings }}
            - --no-bindings
            {{- end }}
            {{- if not .Values.managedMode }}
            - --no-managed-mode
            {{- end }}
            {{- if not .Values.lookups }}
            - --no-lookups
            {{- end }}
            {{- range .Values.operatorNamespaces }}
            - --operator-namespace={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}}
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          {{ include "pgwarden.containerSecurity" . }}
          volumeMounts:
            - {name: config, mountPath: /etc/pgwarden/config, readOnly: true}
            {{- if .Values.certManagerCertificate }}
            - {name: tls, mountPath: /etc/pgwarden/tls, readOnly: true}
            {{- end }}
            {{- if .Values.clientCaConfigMap }}
            - {name: client-ca, mountPath: /etc/pgwarden/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: pgwarden}}
        {{- with .Values.certManagerCertificate }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.clientCaConfigMap }}
        - {name: client-ca, configMap: {name: {{ quote . }}}}
        {{- end }}
