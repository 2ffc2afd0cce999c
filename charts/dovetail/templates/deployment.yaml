{{- $controller := .Values.controller }}
{{- $selector := include "dovetail.selector" . | fromYaml }}

{{- /* Terms and constraints that select nothing are to select the controller's own pods. */}}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- $spread := .Values.topologySpreadConstraints | default list | deepCopy }}
{{- $terms := $spread }}
{{- range list $affinity.podAffinity $affinity.podAntiAffinity | compact }}
  {{- range .requiredDuringSchedulingIgnoredDuringExecution }}{{ $terms = append $terms . }}{{ end }}
  {{- range .preferredDuringSchedulingIgnoredDuringExecution }}{{ $terms = append $terms .podAffinityTerm }}{{ end }}
{{- end }}
{{- range compact $terms }}
  {{- if not (hasKey . "labelSelector") }}{{ $_ := set . "labelSelector" (dict "matchLabels" $selector) }}{{ end }}
{{- end }}

{{- $security := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "readOnlyRootFilesystem" true
  "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) }}
{{- range $field, $value := $controller.securityContext }}
  {{- /* Karpenter's defaults hold empty profiles, which the API server refuses. */}}
  {{- if or $value (not (kindIs "map" $value)) }}{{ $_ := set $security $field $value }}{{ end }}
{{- end }}

{{- $strategy := .Values.strategy | default dict }}
{{- if eq (toString $strategy.type) "Recreate" }}{{ $strategy = omit $strategy "rollingUpdate" }}{{ end -}}

apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dovetail.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ toJson .Values.replicas }}
  revisionHistoryLimit: {{ toJson .Values.revisionHistoryLimit }}
  strategy:
    {{- toYaml $strategy | nindent 4 }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- list .Values.podLabels $selector | include "dovetail.texts" | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- list . | include "dovetail.texts" | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "dovetail.serviceAccount" . | quote }}
      automountServiceAccountToken: true
      {{- if include "dovetail.on" .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- list . | include "dovetail.texts" | nindent 8 }}
      {{- end }}
      {{- range $field, $value := dict
        "affinity" $affinity
        "dnsConfig" .Values.dnsConfig
        "dnsPolicy" .Values.dnsPolicy
        "imagePullSecrets" .Values.imagePullSecrets
        "initContainers" .Values.initContainers
        "priorityClassName" .Values.priorityClassName
        "schedulerName" .Values.schedulerName
        "securityContext" .Values.podSecurityContext
        "terminationGracePeriodSeconds" .Values.terminationGracePeriodSeconds
        "tolerations" .Values.tolerations
        "topologySpreadConstraints" $spread
        "volumes" .Values.extraVolumes }}
      {{- if $value }}{{ dict $field $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
        - name: {{ $controller.containerName | default "controller" | quote }}
          image: {{ include "dovetail.image" . | quote }}
          {{- range $field, $value := dict
            "envFrom" $controller.envFrom
            "imagePullPolicy" .Values.imagePullPolicy
            "resources" $controller.resources
            "securityContext" $security
            "volumeMounts" $controller.extraVolumeMounts }}
          {{- if $value }}{{ dict $field $value | toYaml | nindent 10 }}{{ end }}
          {{- end }}
          env:
            {{- include "dovetail.env" . | nindent 12 }}
          ports:
            - {name: http-metrics, protocol: TCP, containerPort: {{ int $controller.metrics.port }}}
            - {name: http, protocol: TCP, containerPort: {{ int $controller.healthProbe.port }}}
          # The probes are served only once AWS has answered, which throttling can delay.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 30
        {{- range $sidecar := $controller.sidecarContainer | default list | deepCopy }}
        {{- with concat ($sidecar.volumeMounts | default list) ($controller.extraVolumeMounts | default list) ($controller.sidecarVolumeMounts | default list) }}
        {{- $_ := set $sidecar "volumeMounts" (uniq .) }}
        {{- end }}
        {{- list $sidecar | toYaml | nindent 8 }}
        {{- end }}
