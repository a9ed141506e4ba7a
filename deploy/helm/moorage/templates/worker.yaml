{{- $worker := dict "root" . "part" "worker" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" $worker | nindent 2 }}
spec:
  replicas: {{ .Values.worker.replicas }}
  {{- include "moorage.pod" $worker | nindent 2 }}
          args: [worker, --threads, {{ quote .Values.worker.threads }}]
          readinessProbe:
            exec: {command: [moorage, doctor, --own-worker]}
            periodSeconds: 30
            timeoutSeconds: 25
          # It fails while Redis is down too, which a restart would not mend, so it is slow to act.
          livenessProbe:
            exec: {command: [moorage, doctor, --own-worker]}
            initialDelaySeconds: 75
            periodSeconds: 120
            timeoutSeconds: 25
            failureThreshold: 5
---
{{ include "moorage.budget" $worker }}
