{{- $folders := dict }}
{{- range $name, $c := include "settle.controllers" . | fromYaml }}
{{- if and $.Values.crds (not $c.kubeconfig.secretName) }}
{{- $_ := set $folders (eq $name "dns-agent" | ternary "dns-replicator" $name) true }}
{{- end }}
{{- end }}
{{- range $folder, $_ := $folders }}
{{- range $path, $_ := $.Files.Glob (printf "files/crd/%s/*.yaml" $folder) }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- /* Deleting a CRD deletes every object of its kind. When it prunes, Argo CD ignores Helm's annotation. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := set $crd.metadata "annotations" (merge $keep (default dict $crd.metadata.annotations)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
