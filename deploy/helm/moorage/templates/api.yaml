{{- if .Values.api.enabled -}}
{{- $api := dict "root" . "part" "api" "port" 8000 -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" $api | nindent 2 }}
spec:
  replicas: {{ .Values.api.replicas }}
  {{- include "moorage.pod" $api | nindent 2 }}
          args: [api, --host, 0.0.0.0, --port, "8000"]
          ports: [{name: http, containerPort: 8000}]
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz, which would take the console away just when the workers are in trouble.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
---
{{ include "moorage.service" $api }}
---
{{ include "moorage.budget" $api }}
{{- if .Values.ingress.enabled }}
{{- $url := urlParse (required "An Ingress needs publicUrl, for its host and path." .Values.publicUrl) }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "moorage.metadata" $api | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls: [{hosts: [{{ quote $url.hostname }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ $url.path | default "/" | quote }}
            pathType: Prefix
            backend:
              service: {name: {{ include "moorage.name" . }}-api, port: {name: http}}
{{- end }}
{{- end }}
