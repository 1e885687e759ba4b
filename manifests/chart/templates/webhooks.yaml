{{- /* No caBundle stands here, so that no upgrade blanks it. */}}
{{- range $kind := ternary (list "validating") (list "validating" "mutating") .Values.validateOnly }}
{{- $configuration := $.Files.Get (printf "files/%s-webhook.yaml" $kind) | fromYaml }}
{{- $_ := unset $configuration.metadata "labels" }}
{{- with $.Values.certManagerCertificate }}
{{- $_ := set $configuration.metadata "annotations" (dict "cert-manager.io/inject-ca-from" (printf "%s/%s" $.Release.Namespace .)) }}
{{- end }}
{{- range $configuration.webhooks }}
{{- $_ := set . "clientConfig" (dict "service" (dict "namespace" $.Release.Namespace "name" "pgwarden" "port" 443 "path" (urlParse .clientConfig.url).path)) }}
{{- if and $.Values.namespaceSelector (eq $kind "validating") }}
{{- $_ := set . "namespaceSelector" $.Values.namespaceSelector }}
{{- end }}
{{- end }}
---
{{ toYaml $configuration }}
{{- end }}
