#!/usr/bin/env bash
# Spoils every EC2 call and remote step of a run in every way, kill -9, hang-ups, doubled signals and
# a killed remote worker included. The suite of every kind of host then does the like over SSH and in Kubernetes.
# CI runs a part of this. Arguments go to go test.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

lab/install.sh moto sshd kube
export AWS_EC2_METADATA_DISABLED=true CGO_ENABLED=0 INFERBENCH_MATRIX=1
go test -tags lab -count 1 -timeout 1h -run '^TestLabEC2$/^Faults$' "$@" ./internal/fleet/ec2
go test -tags lab -count 1 -p 1 -run '^TestLabSuite$' "$@" ./internal/fleet/ssh ./internal/fleet/kube
