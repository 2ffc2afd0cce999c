version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        engine-is-pure:
          files: ["**/internal/engine/*.go", "!$test"]
          allow: [cmp, encoding/binary, fmt, hash/crc32, iter, maps, math, slices, strconv, strings, sync]
        sandbox-shares-no-logic:
          files: ["**/internal/sandbox/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/dovetail/dovetail/internal/sandbox
            - github.com/dovetail/dovetail/internal/catalog/data
            - github.com/dovetail/dovetail/internal/workload
          deny:
            - pkg: github.com/dovetail/dovetail/internal
              desc: the sandbox judges the product, so it shares only the raw catalog with it
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - comments
      - std-error-handling

formatters:
  enable:
    - gofmt
