{{- if .Values.flower.enabled -}}
{{- $flower := dict "root" . "part" "flower" "port" 5555 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" $flower | nindent 2 }}
spec:
  replicas: 1
  {{- include "moorage.pod" $flower | nindent 2 }}
          args: [flower, --host, 0.0.0.0, --port, "5555"]
          ports: [{name: http, containerPort: 5555}]
          # By TCP, since FLOWER_URL_PREFIX moves every path.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            tcpSocket: {port: http}
          livenessProbe:
            tcpSocket: {port: http}
---
{{ include "moorage.service" $flower }}
{{- end }}
