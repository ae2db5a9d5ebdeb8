{{- /* Without these, a missing Secret shows only as a timeout of `--wait`. `lookup` finds nothing where the chart is only
       rendered, and a parent chart may make the Secrets itself. */}}
{{- if and .Chart.IsRoot (lookup "v1" "Secret" .Release.Namespace "") }}
{{- $stores := list }}
{{- range .Values.trial.enabled | ternary list (list "OVERNIGHT_DATABASE_URL" "OVERNIGHT_REDIS_URL") }}
{{- if not (hasKey $.Values.env .) }}{{ $stores = append $stores . }}{{ end }}
{{- end }}
{{- $keys := list "OVERNIGHT_API_KEY" "OVERNIGHT_SECRET_KEY" "OVERNIGHT_SANDBOX_KEY" }}
{{- range list (list "existingSecret" .Values.existingSecret $stores) (list "keys.existingSecret" .Values.keys.existingSecret $keys) }}
{{- $value := index . 0 }}{{ $name := index . 1 }}
{{- if $name }}
{{- $secret := lookup "v1" "Secret" $.Release.Namespace $name }}
{{- if not $secret }}
{{- fail (printf "%s names the Secret %s, which the namespace %s does not have. Make it first: kubectl -n %s create secret generic %s --from-env-file=FILE" $value $name $.Release.Namespace $.Release.Namespace $name) }}
{{- end }}
{{- $missing := list }}
{{- range index . 2 }}
{{- if not (get ($secret.data | default dict) .) }}{{ $missing = append $missing . }}{{ end }}
{{- end }}
{{- with $missing }}
{{- fail (printf "The Secret %s lacks %s. Add to it, and run this again." $name (join " and " .)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
