version: "2"

run:
  tests: true
  build-tags: [lab, soak]

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - lll
    - misspell # No locale: the project writes British English, and the APIs it calls do not.
    - nilerr
    - nolintlint
    - unconvert
  settings:
    gocritic:
      disabled-checks: [ifElseChain]
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(fmt\.Fprint(f|ln)?|.*\.Close)` is not checked'
      # A plan key's struct tag holds its help text, and a tag cannot be split over lines.
      - linters: [lll]
        source: '`key:"'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
