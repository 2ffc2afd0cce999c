{{- /* Deleting a CRD deletes every claim, and with it every node, so neither Helm nor Argo CD may. */}}
{{- range (include "dovetail.crds" . | fromJson).ours }}
{{- $crd := $.Files.Get . | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $crd.metadata.annotations "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
---
{{ toYaml $crd }}
{{- end }}
