apiVersion: v1
kind: Service
metadata: {{- include "overnight.metadata" (list . "api") | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "overnight.selector" (list . "api") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: v1
kind: Service
metadata: {{- include "overnight.metadata" (list . "proxy") | nindent 2 }}
spec:
  selector: {{- include "overnight.selector" (list . "proxy") | nindent 4 }}
  ports:
    - {name: proxy, port: 3128}
    - {name: canary, port: 3129}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "overnight.metadata" (list $ "api") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ required "An ingress needs ingress.host." .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "overnight.name" $ }}-api, port: {name: http}}
{{- end }}
{{- end }}
{{- if .Values.metrics.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "overnight.metadata" (list . "metrics") | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: overnight, app.kubernetes.io/instance: {{ quote .Release.Name }}}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
