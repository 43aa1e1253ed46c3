#!/usr/bin/env bash
# Builds the release archives into dist/, and tries both ways to install, outside the checkout.
# It takes the last commit, and needs Linux. Cross-compiling keeps it out of CI.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
checkout=$PWD
lab=${INFERBENCH_LAB:-$HOME/.cache/inferbench/lab}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

lab/install.sh goreleaser
git clone --quiet "file://$checkout" "$scratch/clone"
cd "$scratch/clone"
"$lab/goreleaser/bin/goreleaser" release --snapshot --clean --parallelism 1 --timeout 2h
rm -rf "$checkout/dist"
mkdir "$checkout/dist"
cp dist/*.tar.gz dist/*.zip dist/checksums.txt "$checkout/dist"
GOBIN=$scratch/installed CGO_ENABLED=0 go install -trimpath ./cmd/inferbench

cd "$checkout/dist"
sha256sum --check checksums.txt
mkdir "$scratch/unpacked"
tar -xzf ./*_linux_"$(go env GOARCH)".tar.gz -C "$scratch/unpacked"

cd "$scratch"
size=$(stat --format %s unpacked/inferbench)
echo "the Linux binary has $((size / 1000000)) MB"
((size < 45000000)) || { echo "that is over 45 MB" >&2; exit 1; }
if ldd unpacked/inferbench >/dev/null 2>&1; then
	echo "it is not static" >&2
	exit 1
fi
for program in unpacked/inferbench installed/inferbench; do
	"./$program" --version
	"./$program" demo --quiet
done
