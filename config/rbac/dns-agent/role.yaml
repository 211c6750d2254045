---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: settle-dns-agent
rules:
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - dns.networking.miloapis.com
  resources:
  - dnsrecordsets
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - dns.networking.miloapis.com
  resources:
  - dnsrecordsets/status
  - dnszones/status
  verbs:
  - patch
- apiGroups:
  - dns.networking.miloapis.com
  resources:
  - dnszoneclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - dns.networking.miloapis.com
  resources:
  - dnszones
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - dns.networking.miloapis.com
  resources:
  - dnszones/finalizers
  verbs:
  - update
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
