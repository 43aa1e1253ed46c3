#!/usr/bin/env bash
# Holds inferbench, `vllm bench serve` and wrk against lab/referee at 100 to 10,000 streams, and
# prints a Markdown table of timing error, CPU, memory and start-up. CI does not run it.
#
#   lab/speed.sh [CLIENT...]    of inferbench, dataset, graded, watched, vllm and wrk;
#                               by default inferbench, vllm and wrk
#
# It needs Linux, two idle cores, taskset, Python 3.11 and wrk, and micromamba for vllm.
# ROUNDS sets the number of turns (3), and INFERBENCH a binary to measure instead of this checkout.
# LOADS chooses among "100 1000 https 10000".
set -euo pipefail

die() {
	echo "speed: $*" >&2
	exit 1
}

(($#)) || set -- inferbench vllm wrk
rounds=${ROUNDS:-3} programs=(taskset python3) parts=()
[[ $rounds =~ ^[1-9][0-9]*$ ]] || die "ROUNDS must be a number from 1, not '$rounds'"
for client; do
	case $client in
	inferbench | dataset | graded | watched) ;;
	vllm) parts=(model vllm) ;;
	wrk) programs+=(wrk) ;;
	*) die "no client named '$client': choose from inferbench dataset graded watched vllm wrk" ;;
	esac
done
for program in "${programs[@]}"; do
	command -v "$program" >/dev/null || die "$program is not on PATH"
done
(($(nproc) >= 2)) || die "the referee and the client need a core each"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
lab=${INFERBENCH_LAB:-$HOME/.cache/inferbench/lab}
out=$lab/speed

((${#parts[@]} == 0)) || "$root/lab/install.sh" "${parts[@]}"
rm -rf "${out:?}"
mkdir -p "$out"
go build -C "$root" -o "$out/" ./lab/referee
if [[ -n ${INFERBENCH:-} ]]; then
	cp "$INFERBENCH" "$out/inferbench"
else
	CGO_ENABLED=0 go build -C "$root" -o "$out/" ./cmd/inferbench
fi

ulimit -n "$(ulimit -Hn)"
cd "$out"
exec python3 -I "$root/lab/speed.py" "$rounds" "$@"
