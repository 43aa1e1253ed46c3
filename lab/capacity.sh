#!/usr/bin/env bash
# Holds the capacity search against known truths, and prints the tables of docs/capacity.md. CI does not run it.
#
#   lab/capacity.sh simulate    SEEDS (100) searches of each simulated queue
#   lab/capacity.sh referee     ten searches side by side, each against a lab/referee of its own
#
# The second needs Linux, jq and an idle machine. INFERBENCH names a binary to use instead of this checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
out=${INFERBENCH_LAB:-$HOME/.cache/inferbench/lab}/capacity
# A request holds one of four slots for 100 ms, and its first token comes after 50 ms. So ttft_p99=200ms lets it wait
# for 150 ms, which the simulated queue of that shape keeps up to this rate.
truth=28.4

# search runs one seed. The referee ends when its input does, which is when this subshell ends.
search() (
	seed=$1
	coproc referee { exec "$out/referee" -slots 4 -ttft 50ms -itl 50ms; }
	read -r url <&"${referee[0]}"
	"$inferbench" run --url "$url" --search rate --slo ttft_p99=200ms --duration 8s --output-tokens 2 \
		--seed "$seed" --out "$out/$seed" --json >"$out/$seed.json" 2>"$out/$seed.log"
)

search_referee() {
	rm -rf "${out:?}"
	mkdir -p "$out"
	go build -C "$root" -o "$out/" ./lab/referee
	inferbench=${INFERBENCH:-$out/inferbench}
	[[ -n ${INFERBENCH:-} ]] || CGO_ENABLED=0 go build -C "$root" -o "$out/" ./cmd/inferbench
	for seed in {0..9}; do
		search "$seed" &
	done
	wait

	echo '| Seed | Capacity | Upper end | Probes |'
	echo '|---|---|---|---|'
	for seed in {0..9}; do
		jq -er --arg seed "$seed" '.searches[0] | select(.capacity)
			| "| \($seed) | \(.capacity) | \(.interval.high) | \(.probes | length) |"' "$out/$seed.json" ||
			{ echo "capacity: seed $seed found none: see $out/$seed.log" >&2 && exit 1; }
	done
	jq -rs --argjson truth $truth '[.[].searches[0].capacity] | sort
		| (map(select(. <= $truth)) | length) as $safe | ((.[4] + .[5]) / 2 / $truth) as $median
		| "\($safe) of 10 are at or below \($truth), and the median is \($median * 100 | round)% of it.\n"
		| if $safe >= 9 and $median >= 0.85 then . else halt_error(1) end' "$out"/?.json
}

case ${1:-} in
simulate) go test -C "$root" ./internal/search -run TestTable -v -timeout 0 -table "${SEEDS:-100}" ;;
referee) search_referee ;;
*) echo "usage: lab/capacity.sh simulate|referee" >&2 && exit 2 ;;
esac
