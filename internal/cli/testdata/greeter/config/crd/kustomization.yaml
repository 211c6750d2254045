resources:
- bases/greetings.yaml
- bases/replies.yaml
patches:
- path: patches/conversion.yaml
