{{- /* No caBundle stands here, so that no upgrade blanks it. */}}
{{- range $kind := ternary (list "validating") (list "validating" "mutating") .Values.validateOnly }}
{{- $configuration := $.Files.Get (printf "files/%s-webhook.yaml" $kind) | fromYaml }}
{{- $_ := unset $configuration.metadata "labels" }}
{{- with $.Values.certManagerCertificate }}
{{- $_ := set $configuration.metadata "annotations" (dict "cert-manager.io/inject-ca-from" (printf "%s/%s" $.Release.Namespace .)) }}
{{- end }}
{{- /* The validating hooks that fail open are those that work only by lookups. */}}
{{- if and (eq $kind "validating") (not $.Values.lookups) }}
{{- $kept := list }}
{{- range $configuration.webhooks }}
{{- if eq .failurePolicy "Fail" }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- $_ := set $configuration "webhooks" $kept }}
{{- end }}
{{- range $configuration.webhooks }}
{{- $path := (urlParse .clientConfig.url).path }}
{{- if and (eq $path "/mutate/crd") (not $.Values.conversion) }}
{{- $path = "/mutate/crd/no-conversion" }}
{{- end }}
{{- $_ := set . "clientConfig" (dict "service" (dict "namespace" $.Release.Namespace "name" "pgwarden" "port" 443 "path" $path)) }}
{{- if and $.Values.namespaceSelector (eq $kind "validating") }}
{{- $selector := deepCopy $.Values.namespaceSelector }}
{{- with .namespaceSelector }}
{{- $_ := set $selector "matchExpressions" (concat ($selector.matchExpressions | default list) .matchExpressions) }}
{{- end }}
{{- $_ := set . "namespaceSelector" $selector }}
{{- end }}
{{- end }}
---
{{ toYaml $configuration }}
{{- end }}
