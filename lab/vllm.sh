#!/usr/bin/env bash
# Runs the tests on vLLM's real server that CI has no time for: those named TestVLLM…, in every package.
# Arguments go to go test, such as -v, or -run with a narrower pattern.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

lab/install.sh vllm llama model tokenizers
export AWS_EC2_METADATA_DISABLED=true CGO_ENABLED=0
# One package at a time, so that the servers do not compete for the cores.
go test -tags lab -count 1 -p 1 -timeout 1h -run '^TestVLLM' "$@" ./...
