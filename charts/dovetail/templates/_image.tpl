{{/* The controller's image. It fails rather than let a value left over from Karpenter's chart choose it. */}}
{{- define "dovetail.image" -}}
{{- $image := .Values.image | default dict -}}
{{- if not $image.repository -}}
  {{- $image = .Values.controller.image | default dict -}}
  {{- if not $image.repository -}}
    {{- fail "image.repository is required: set it to the repository that holds your Dovetail image" -}}
  {{- else if not (base $image.repository | contains "dovetail") -}}
    {{- fail (printf "image.repository is required: controller.image.repository is %q, which may be Karpenter's image" $image.repository) -}}
  {{- end -}}
  {{- $running := lookup "apps/v1" "Deployment" .Release.Namespace (include "dovetail.fullname" .) -}}
  {{- if dig "metadata" "labels" "helm.sh/chart" "" $running | hasPrefix "karpenter-" -}}
    {{- $theirs := (first $running.spec.template.spec.containers).image | splitList "@" -}}
    {{- if or (has $image.digest $theirs) (first $theirs | hasSuffix (print ":" $image.tag)) -}}
      {{- fail "image.repository is required: controller.image still has the tag or digest of the running Karpenter" -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $image.repository }}:{{ include "dovetail.text" $image.tag | default .Chart.AppVersion }}{{ with $image.digest }}@{{ . }}{{ end -}}
{{- end }}
