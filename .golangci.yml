version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: lax
    presets:
      - std-error-handling # Close, Flush, os.Remove and printing
    rules:
      # Generator markers and checksums cannot be wrapped.
      - linters: [lll]
        source: '^\s*// \+|"[0-9a-f]{128}"'
      # Gardener's replacement, lifecycle, is behind a feature gate.
      - linters: [staticcheck]
        text: 'SA1019: .*\.(Classification|ExpirationDate) is deprecated: Is replaced by Lifecycle'

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/settle/settle

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
