apiVersion: example.com/v1
kind: Greeting
metadata: {name: empty}
spec:
  # Add fields here.
