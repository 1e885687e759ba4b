{{- range $namespace := .Values.operatorNamespaces | default list | uniq }}
{{- $role := $.Files.Get "files/operator-settings-role.yaml" | fromYaml }}
{{- $_ := set $role.metadata "namespace" (toString $namespace) }}
---
{{ toYaml $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $role.metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role.metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: pgwarden, namespace: {{ $.Release.Namespace }}}
{{- end }}
