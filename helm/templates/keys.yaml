{{- if not .Values.keys.existingSecret }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (include "overnight.keysSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "overnight.metadata" (list . "keys") | nindent 2 }}
  annotations:
    # Nothing that is stored can be read without it, so uninstalling leaves it.
    helm.sh/resource-policy: keep
data:
{{- range list "OVERNIGHT_API_KEY" "OVERNIGHT_SECRET_KEY" "OVERNIGHT_SANDBOX_KEY" }}
  {{ . }}: {{ get $earlier . | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
{{- end }}
