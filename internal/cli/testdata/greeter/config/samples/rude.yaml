apiVersion: example.com/v1
kind: Greeting
metadata: {name: rude}
spec: {text: go away}
