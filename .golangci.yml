version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - modernize
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        # Dependencies point from the doors to the rules, and never back.
        inner:
          files:
            - "**/vend/*.go"
            - "**/authz/client/*.go"
            - "**/internal/people/*.go"
            - "**/internal/queue/*.go"
            - "**/internal/upstream/**.go"
            - "**/internal/team/*.go"
            - "**/internal/webhook/*.go"
            - "**/reaper/*.go"
            - "**/store/*.go"
            - "!$test"
          deny:
            - { pkg: "switchboard/authz$", desc: a rule or the store must not import a door }
            - { pkg: switchboard/authz/bearer, desc: a rule or the store must not import a door }
            - { pkg: switchboard/internal/a2a, desc: a rule or the store must not import a door }
            - { pkg: switchboard/mcpmount, desc: a rule or the store must not import a door }
            - { pkg: switchboard/web, desc: a rule or the store must not import a door }
        sql:
          files: ["!**/store/*.go", "!**/internal/app/*.go", "!**/internal/e2e/**", "!**/cmd/switchboard/admin.go", "!$test"]
          deny:
            - { pkg: switchboard/store, desc: name the methods that you need in an interface }
            - { pkg: database/sql, desc: all SQL is in store }
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [switchboard]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
