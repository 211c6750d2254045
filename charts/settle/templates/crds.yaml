{{- $folders := dict }}
{{- range $name, $c := include "settle.controllers" . | fromYaml }}
{{- if and $.Values.crds $c.managesThisCluster }}
{{- $_ := set $folders (eq $name "dns-agent" | ternary "dns-replicator" $name) true }}
{{- end }}
{{- end }}
{{- range $folder, $_ := $folders }}
{{- $files := $.Files.Glob (printf "files/crd/%s/*.yaml" $folder) }}
{{- if not $files }}{{ fail (printf "this copy of the chart is incomplete: files/crd/%s has no CRD" $folder) }}{{ end }}
{{- range $path, $_ := $files }}
{{- $crd := include "settle.file" (list $ $path) | fromYaml }}
{{- /* Deleting a CRD deletes every object of its kind. */}}
{{- $keep := include "settle.keep" $ | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (merge $keep (default dict $crd.metadata.annotations)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
