{{/* The values that list providers, with each one's kind and the end of its default namespace. */}}
{{- define "settle.providerTypes" -}}
core: {kind: CoreProvider}
bootstrap: {kind: BootstrapProvider, suffix: bootstrap-system}
controlPlane: {kind: ControlPlaneProvider, suffix: control-plane-system}
infrastructure: {kind: InfrastructureProvider, suffix: infrastructure-system}
ipam: {kind: IPAMProvider, suffix: ipam-system}
addon: {kind: AddonProvider, suffix: addon-system}
{{- end -}}

{{/* The enabled entries and the implied ones, as JSON, by value and name. It is {} if there are none. */}}
{{- define "settle.providerEntries" -}}
{{- $entries := dict -}}
{{- range $value, $_ := include "settle.providerTypes" . | fromYaml -}}
{{- range $name, $entry := index $.Values $value -}}
{{- if dig "enabled" true $entry -}}
{{- $_ := set $entries $value (set (index $entries $value | default dict) $name $entry) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $implied := dict -}}
{{- if $entries -}}
{{- $_ := set $implied "core" (dict "cluster-api" dict) -}}
{{- end -}}
{{- if $entries.infrastructure -}}
{{- $_ := set $implied "bootstrap" (dict "kubeadm" (dict "namespace" "capi-kubeadm-bootstrap-system")) -}}
{{- $_ := set $implied "controlPlane" (dict "kubeadm" (dict "namespace" "capi-kubeadm-control-plane-system")) -}}
{{- end -}}
{{- /* An entry that is disabled counts too, so that an implied provider can be left out. */ -}}
{{- range $value, $byName := $implied -}}
{{- $name := keys $byName | first -}}
{{- if not (or (hasKey $entries $value) (hasKey (index $.Values $value | default dict) $name)) -}}
{{- $_ := set $entries $value $byName -}}
{{- end -}}
{{- end -}}
{{- toJson $entries -}}
{{- end -}}

{{/* The providers that the values ask for, as a JSON list. `path` is where each one's entry is in the values. */}}
{{- define "settle.providers" -}}
{{- $types := include "settle.providerTypes" . | fromYaml -}}
{{- /* All kinds have the same spec. */ -}}
{{- $crd := include "settle.file" (list . "files/crd/providers/operator.cluster.x-k8s.io_coreproviders.yaml") -}}
{{- $schema := (fromYaml $crd).spec.versions | first | dig "schema" "openAPIV3Schema" "properties" "spec" dict -}}
{{- $providers := list -}}
{{- range $value, $byName := include "settle.providerEntries" . | fromJson -}}
{{- range $name, $entry := $byName -}}
{{- $type := index $types $value -}}
{{- $path := printf "%s.%s" $value $name -}}
{{- $spec := include "settle.providerSpec" (list $ $value $name $entry) | fromJson -}}
{{- include "settle.conform" (list $path $spec $schema) -}}
{{- $namespace := empty $type.suffix | ternary "capi-system" (printf "%s-%s" $name $type.suffix) -}}
{{- $providers = append $providers (dict
  "path" $path "kind" $type.kind "name" $name "namespace" ($entry.namespace | default $namespace)
  "createNamespace" (ne (toString $entry.createNamespace) "false") "labels" ($entry.labels | default dict)
  "manifests" ($entry.additionalManifests).manifests "spec" $spec) -}}
{{- end -}}
{{- end -}}
{{- toJson $providers -}}
{{- end -}}

{{/* A provider's spec as JSON, given the root, the value that lists it, its name and its entry. */}}
{{- define "settle.providerSpec" -}}
{{- $top := (first .).Values }}{{ $value := index . 1 }}{{ $name := index . 2 -}}
{{- $spec := omit (last .) "enabled" "namespace" "createNamespace" "labels" -}}
{{- $shared := deepCopy ($top.configSecret | default dict) -}}
{{- $_ := set $spec "configSecret" (merge $shared ($spec.configSecret | default dict)) -}}
{{- if not $spec.configSecret.name -}}
{{- if ((last .).configSecret).namespace }}{{ fail (printf "%s.%s.configSecret has no name" $value $name) }}{{ end -}}
{{- $_ := unset $spec "configSecret" -}}
{{- end -}}
{{- if has $value (list "infrastructure" "ipam") -}}
{{- $_ := set $spec "fetchConfig" ($spec.fetchConfig | default (get ($top.fetchConfig | default dict) $name)) -}}
{{- $deployments := deepCopy ($top.additionalDeployments | default dict) -}}
{{- range $key, $own := $spec.additionalDeployments }}{{ $_ := set $deployments $key $own }}{{ end -}}
{{- $_ := set $spec "additionalDeployments" $deployments -}}
{{- end -}}
{{- with $spec.additionalManifests }}{{ $_ := set $spec "additionalManifests" (omit . "manifests") }}{{ end -}}
{{- range $key, $field := $spec }}{{ if not $field }}{{ $_ := unset $spec $key }}{{ end }}{{ end -}}
{{- toJson $spec -}}
{{- end -}}

{{/*
Fails for a field that a CRD lacks, or has with another type, given a path, a value and its schema. The API server
would say so only halfway through the install. Nulls are dropped, and "true" and "false" become booleans where due.
*/}}
{{- define "settle.conform" -}}
{{- $path := first . }}{{ $value := index . 1 }}{{ $schema := last . -}}
{{- $types := dict "map" "object" "slice" "array" "string" "string" "bool" "boolean" "float64" "integer" -}}
{{- $found := get $types (kindOf $value) -}}
{{- if and $schema.type (ne $schema.type $found) -}}
{{- fail (printf "%s must be of the type %s, but is %s" $path $schema.type (toJson $value)) -}}
{{- else if eq $found "array" -}}
{{- range $i, $item := $value -}}
{{- include "settle.conform" (list (printf "%s[%d]" $path $i) $item $schema.items) -}}
{{- end -}}
{{- else if eq $found "object" -}}
{{- $known := $schema.properties | default dict -}}
{{- range $key, $field := $value -}}
{{- $own := get $known $key | default $schema.additionalProperties -}}
{{- if not $own -}}
{{- fail (printf "%s has no field %s; there are %s" $path $key (keys $known | sortAlpha | join ", ")) -}}
{{- else if kindIs "invalid" $field -}}
{{- $_ := unset $value $key -}}
{{- else if and (eq (get $own "type") "boolean") (has (toString $field | lower) (list "true" "false")) -}}
{{- $_ := set $value $key (eq (toString $field | lower) "true") -}}
{{- else -}}
{{- include "settle.conform" (list (printf "%s.%s" $path $key) $field $own) -}}
{{- end -}}
{{- end -}}
{{- range $schema.required -}}
{{- if not (hasKey $value .) }}{{ fail (printf "%s.%s is missing" $path .) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
