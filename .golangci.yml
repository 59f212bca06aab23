version: "2"

run:
  timeout: 10m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gochecknoinits
    - gocritic
    - intrange
    - makezero
    - nilerr
    - nolintlint
    - reassign
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # A buffered writer keeps its first error for Flush, and a failed terminal has no one to tell.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (*bufio.Writer).WriteString
        - (*bufio.Writer).WriteByte
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
    depguard:
      rules:
        # The arrows of docs/architecture.md.
        vector:
          files: ["**/vector/**", "!$test"]
          list-mode: lax
          allow: [weft/vector]
          deny: [{pkg: weft/, desc: vector knows of nothing else}]
        tables:
          files: ["**/conntrack/**", "**/bpf/**", "**/dataplane/*.go", "!$test"]
          list-mode: lax
          allow: [weft/vector]
          deny: [{pkg: weft/, desc: it may know only of vector}]
        control:
          files: ["**/dataplane/control/**", "!$test"]
          list-mode: lax
          allow: [weft/vector, weft/dataplane, weft/cli/command]
          deny: [{pkg: weft/, desc: control knows no feature}]
        command:
          files: ["**/cli/command/**", "!$test"]
          list-mode: lax
          deny: [{pkg: weft/, desc: command is a leaf}]
        nodes:
          files: ["**/nodes/**", "!$test"]
          list-mode: lax
          allow: [weft/cli/command]
          deny:
            - {pkg: weft/cli, desc: a feature only declares commands}
            - {pkg: weft/bench, desc: nothing may serve the benchmark alone}
        cli:
          files: ["**/cli/**", "!$test"]
          list-mode: lax
          allow: [weft/nodes/afpacket, weft/nodes/afxdp, weft/nodes/capture, weft/nodes/explain, weft/nodes/iface, weft/nodes/plugins]
          deny:
            - {pkg: weft/nodes, desc: "cli knows devices, plugins and surveys, and no other feature"}
            - {pkg: weft/conntrack, desc: cli knows no node's internals}
            - {pkg: weft/bpf, desc: cli knows no node's internals}
  exclusions:
    rules:
      - linters: [unused]
        text: "const asm[A-Z]" # only assembly uses these
      # Closing what was only read, or a test's own resources, has nothing to report.
      - linters: [errcheck]
        source: "defer .*Close\\("

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [weft]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
