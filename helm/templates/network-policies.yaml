{{- $sandboxes := include "overnight.sandboxNamespace" . | quote }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "overnight.name" . }}-sandboxes
  namespace: {{ $sandboxes }}
  annotations:
    # Pods outlast an uninstall until their namespace goes, and must stay confined.
    helm.sh/resource-policy: keep
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 7070}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
          podSelector:
            matchLabels: {{- include "overnight.selector" (list . "worker") | nindent 14 }}
  egress:
    - ports: [{port: 3128}]
      to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
          podSelector:
            matchLabels: {{- include "overnight.selector" (list . "proxy") | nindent 14 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "overnight.metadata" (list . "proxy") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "overnight.selector" (list . "proxy") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9090}]
    # Open here and shut by the sandboxes' own policy, the second port shows whether that policy is enforced.
    - ports: [{port: 3128}, {port: 3129}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $sandboxes }}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "overnight.metadata" (list . "worker") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "overnight.selector" (list . "worker") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9090}]
