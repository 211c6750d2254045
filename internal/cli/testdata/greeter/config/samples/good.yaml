apiVersion: example.com/v1
kind: Greeting
metadata: {name: good}
spec: {text: hello, secretName: signature, configMapName: good}
---
apiVersion: example.com/v1
kind: Reply
metadata: {name: old}
spec: {text: hello, unlisted: true}
