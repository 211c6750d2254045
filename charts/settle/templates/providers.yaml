{{- /*
Helm looks up the kind of every ordinary object before it creates any, but that of a hook only when it runs it.
So a provider is a hook in the one revision that creates its CRD, and an ordinary object from then on.
*/}}
{{- $controller := (include "settle.controllers" . | fromYaml).providers }}
{{- if and (include "settle.providerEntries" . | fromJson) $controller.managesThisCluster }}
{{- $providers := include "settle.providers" . | fromJsonArray }}
{{- include "settle.providerNamespaces" (list . $providers) }}
{{- include "settle.providerManifests" $providers }}

{{- /* Where Helm cannot look, as under Argo CD, the sync waves keep the order. */}}
{{- $canLook := lookup "v1" "Namespace" "" "kube-system" }}
{{- $recordName := printf "%s-in-release" $controller.fullname }}
{{- $before := lookup "v1" "ConfigMap" .Release.Namespace $recordName | dig "data" dict }}
{{- $record := dict }}
{{- range $p := $providers }}
{{- $crd := printf "%ss.operator.cluster.x-k8s.io" (lower $p.kind) }}
{{- if and $canLook (not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd)) }}
{{- if not $.Values.crds }}
{{- fail (printf "%s needs the CRD %s; install it first, or set crds=true" $p.path $crd) }}
{{- end }}
{{- include "settle.provider" (list $ $p true) }}
{{- else }}
{{- range (lookup "operator.cluster.x-k8s.io/v1alpha2" $p.kind "" "").items }}
{{- if eq .metadata.name $p.name }}
{{- include "settle.checkProviderChange" (list $ $p . (hasKey $before $p.path)) }}
{{- end }}
{{- end }}
{{- $_ := set $record $p.path $p.namespace }}
{{- include "settle.provider" (list $ $p false) }}
{{- end }}
{{- end }}
{{- if lt (len $record) (len $providers) }}{{ include "settle.delayHooks" (list . $controller.fullname) }}{{ end }}

{{- /* A template cannot see the last revision, so this tells the next one which providers Helm has adopted. */}}
{{- if and $canLook $record }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $recordName }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "settle.labels" . | nindent 4 }}
data: {{- toYaml $record | nindent 2 }}
{{- end }}
{{- end }}
