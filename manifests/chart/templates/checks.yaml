{{- /* A switch that is missing would read as off, and one that is a string as on. */}}
{{- range $key := list "validateOnly" "conversion" "bindings" "managedMode" "lookups" }}
{{- if not (kindIs "bool" (get $.Values $key)) }}
{{- fail (printf "the value %s must be true or false; to upgrade, use --reset-then-reuse-values in place of --reuse-values" $key) }}
{{- end }}
{{- end }}
{{- if not (or (kindIs "bool" .Values.databaseChecks) (kindIs "invalid" .Values.databaseChecks)) }}
{{- fail "the value databaseChecks must be true, false or null" }}
{{- end }}
{{- if and .Values.clientCaConfigMap (not .Values.validateOnly) }}
{{- fail "clientCaConfigMap needs validateOnly: the API server sends no client certificate with conversion calls" }}
{{- end }}
{{- if and .Values.validateOnly (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "pgwarden") }}
{{- fail "pgwarden is installed in full; run pgwarden uninstall before going back to validateOnly" }}
{{- end }}
