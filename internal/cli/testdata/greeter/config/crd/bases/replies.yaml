# As go/v2 wrote them. Fields that the schema lacks are kept.
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata:
  name: replies.example.com
  creationTimestamp: null
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Reply, plural: replies}
  version: v1
  validation:
    openAPIV3Schema:
      properties:
        metadata: {type: object}
        spec:
          type: object
          properties:
            text: {type: string}
status:
  acceptedNames: {kind: "", plural: ""}
  conditions: []
  storedVersions: []
