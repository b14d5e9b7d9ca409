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
            - "**/internal/notice/*.go"
            - "**/internal/replica/*.go"
            - "**/reaper/*.go"
            - "**/store/*.go"
            - "!$test"
          deny:
            - { pkg: "switchboard/authz$", desc: a rule or the store must not import a door }
            - { pkg: switchboard/authz/bearer, desc: a rule or the store must not import a door }
            - { pkg: switchboard/internal/a2a, desc: a rule or the store must not import a door }
            - { pkg: switchboard/mcpmount, desc: a rule or the store must not import a door }
            - { pkg: switchboard/web, desc: a rule or the store must not import a door }
        leaves:
          files: ["**/internal/{audit,disk,egress,fault,gate,live,metrics,oidc,paging,procgroup,secret,site,text,trip}/*.go", "!$test"]
          list-mode: lax
          allow:
            [switchboard/internal/disk, switchboard/internal/egress, switchboard/internal/fault, switchboard/internal/live, switchboard/internal/metrics,
             switchboard/internal/paging, switchboard/internal/secret, switchboard/internal/site, switchboard/internal/text, switchboard/internal/trip]
          deny:
            - { pkg: switchboard/, desc: a leaf imports only leaves }
        reaper:
          files: ["!**/store/*.go", "!**/internal/app/*.go", "!**/internal/replica/*.go", "!$test"]
          deny:
            - { pkg: switchboard/reaper, desc: no rule calls the reaper; an act tells its news }
        http:
          files: ["**/{vend,reaper,store}/*.go", "**/internal/{people,queue,team}/*.go", "!$test"]
          deny:
            - { pkg: net/http, desc: a rule knows no HTTP }
        html:
          files: ["**/authz/**.go"]
          deny:
            - { pkg: switchboard/web, desc: authz knows no HTML }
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
