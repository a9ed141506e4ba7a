{{/*
A Deployment's selector and pod, up to the keys of its container that each part adds.
It names no UID or group, since OpenShift assigns them.
*/}}
{{- define "moorage.pod" -}}
{{- $values := .root.Values -}}
{{- $own := index $values .part -}}
{{- $name := include "moorage.name" .root -}}
{{- $env := dict "MOORAGE_CONFIG" "/etc/moorage/moorage.yaml" -}}
{{- with $values.publicUrl }}{{ $_ := set $env "MOORAGE_PUBLIC_URL" . }}{{ end -}}
{{- with $own.trustedProfile }}{{ $_ := set $env "IBMCLOUD_IAM_PROFILE_NAME" . }}{{ end -}}
{{- range $variable, $value := $values.env }}{{ $_ := set $env $variable $value }}{{ end -}}
{{- if hasKey $env "MOORAGE_REDIS_URL" }}{{ fail "Put MOORAGE_REDIS_URL in the Secret that redis.secret names, and not in env." }}{{ end -}}
selector:
  matchLabels:
    {{- include "moorage.selector" . | nindent 4 }}
template:
  metadata:
    labels:
      {{- include "moorage.selector" . | nindent 6 }}
    annotations:
      # Moorage reads its file as it starts, so a change replaces the pods.
      checksum/config: {{ list $values.config $values.files | toJson | sha256sum | quote }}
      {{- with $values.podAnnotations }}{{ toYaml . | nindent 6 }}{{ end }}
  spec:
    serviceAccountName: {{ $values.serviceAccount.name | default $name | quote }}
    automountServiceAccountToken: false
    # Or a Service's address would arrive as MOORAGE_* variables.
    enableServiceLinks: false
    terminationGracePeriodSeconds: {{ hasKey $own "terminationGracePeriodSeconds" | ternary $own.terminationGracePeriodSeconds 30 }}
    securityContext:
      runAsNonRoot: true
      seccompProfile: {type: RuntimeDefault}
    {{- with $values.image.pullSecrets }}
    imagePullSecrets:
      {{- range . }}
      - name: {{ quote . }}
      {{- end }}
    {{- end }}
    nodeSelector: {{ toJson $values.nodeSelector }}
    tolerations: {{ toJson $values.tolerations }}
    topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "moorage.selector" . | nindent 12 }}
    volumes:
      - {name: home, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
      - name: config
        configMap: {name: {{ $values.existingConfigMap | default (printf "%s-config" $name) | quote }}}
      {{- if $own.trustedProfile }}
      - name: iam
        projected:
          sources: [{serviceAccountToken: {path: sa-token, audience: iam, expirationSeconds: 3600}}]
      {{- end }}
      {{- range concat $values.volumes ($own.volumes | default list) }}
      - {{ toJson . }}
      {{- end }}
    containers:
      - name: {{ .part }}
        image: {{ printf "%s:%s" (required "Set image.repository to where you pushed Moorage's image." $values.image.repository) ($values.image.tag | default .root.Chart.AppVersion | toJson | trimAll "\"") | quote }}
        imagePullPolicy: {{ $values.image.pullPolicy }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources: {{ toJson $own.resources }}
        env:
          - name: MOORAGE_REDIS_URL
            valueFrom:
              secretKeyRef:
                name: {{ required "Set redis.secret to the Secret that holds Redis's URL." $values.redis.secret | quote }}
                key: {{ quote $values.redis.key }}
          {{- range $variable, $value := $env }}
          {{- /* Kubernetes would expand $(NAME), and Helm would write a million as 1e+06. */}}
          - name: {{ quote $variable }}
            value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
          {{- end }}
        {{- with $own.secrets }}
        envFrom:
          {{- range . }}
          - secretRef: {name: {{ quote . }}}
          {{- end }}
        {{- end }}
        volumeMounts:
          - {name: home, mountPath: /var/lib/moorage}
          - {name: tmp, mountPath: /tmp}
          - {name: config, mountPath: /etc/moorage, readOnly: true}
          {{- if $own.trustedProfile }}
          - {name: iam, mountPath: /var/run/secrets/tokens, readOnly: true}
          {{- end }}
          {{- range concat $values.volumeMounts ($own.volumeMounts | default list) }}
          - {{ toJson . }}
          {{- end }}
{{- end }}
