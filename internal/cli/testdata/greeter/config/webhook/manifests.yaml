apiVersion: admissionregistration.k8s.io/v1beta1
kind: ValidatingWebhookConfiguration
metadata:
  name: validating-webhook-configuration
webhooks:
- name: vgreeting.example.com
  failurePolicy: Fail
  clientConfig:
    service: {namespace: system, name: webhook-service, path: /validate}
  rules:
  - {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [greetings]}
