#!/usr/bin/env bash
# Holds `inferbench tune` against known truths, and prints the tables of docs/tune.md. CI does not run it.
#
#   lab/tune.sh simulate    SEEDS (100) runs on each modelled space, and four times as many on a flat one
#   lab/tune.sh vllm        the next three in turn, which takes about an hour
#   lab/tune.sh grid        searches each setting of lab/tune-vllm.yaml in full
#   lab/tune.sh tune        tunes the same plan; more arguments, such as --max-starts, go to tune
#   lab/tune.sh judge       holds the one against the other
#
# All but the first need Linux, jq and lab/install.sh's vllm. INFERBENCH names a binary to use instead of this checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
lab=${INFERBENCH_LAB:-$HOME/.cache/inferbench/lab}
out=${OUT:-$lab/tune}

# measure COMMAND NAME [FLAG...] runs the plan with that command, and notes how many seconds it took.
measure() {
	rm -rf "${out:?}/$2"
	mkdir -p "$out"
	[[ -n ${INFERBENCH:-} ]] || CGO_ENABLED=0 go build -C "$root" -o "$out/" ./cmd/inferbench
	local began=$SECONDS sockets
	sockets=$(mktemp -d)
	# A setting that vLLM refuses fails the grid's run, and is one of its results all the same.
	PATH=$lab/vllm/lab/bin:$PATH TMPDIR=$sockets AWS_EC2_METADATA_DISABLED=true \
		"${INFERBENCH:-$out/inferbench}" "$1" "$root/lab/tune-vllm.yaml" --model "$lab/vllm/lab/text" \
		--out "$out/$2" "${@:3}" >"$out/$2.log" 2>&1 || [[ $1 == run ]]
	echo $((SECONDS - began)) >"$out/$2.seconds"
	rm -rf "$sockets"
}

# A start takes as long as the machine's other work lets it, so the verdict gives every start of both runs one time.
judge() {
	jq -rn --slurpfile grid "$out/grid/results.json" --slurpfile tune "$out/tune/results.json" \
		--argjson grid_s "$(cat "$out/grid.seconds")" --argjson tune_s "$(cat "$out/tune.seconds")" '
		def load: [.cells[].duration_s // 0] | add;
		def setting: [.["args.max-num-seqs"], .["args.max-num-batched-tokens"]];
		$grid[0] as $grid | $tune[0] as $tune
		| ([$grid.cells[], $tune.cells[] | .server.startup_s // empty] | unique | .[length / 2 | floor]) as $start
		| ($tune.tuning.best.args | [.["max-num-seqs"], .["max-num-batched-tokens"]]) as $chosen
		| ([$grid.searches[].capacity] | max) as $best
		| ([$grid.searches[] | select(.params | setting == $chosen).capacity] | max // 0) as $found
		| ($grid.searches | length) as $grid_starts | $tune.tuning.starts as $tune_starts
		| ($grid_starts * $start + ($grid | load)) as $grid_time | ($tune_starts * $start + ($tune | load)) as $tune_time
		| [($grid.searches[] | "\(.params | setting): \(.capacity)"),
			"", "| | Starts | Load | With \($start | round) s a start | Wall time |", "|---|---|---|---|---|",
			"| grid | \($grid_starts) | \($grid | load | round) s | \($grid_time | round) s | \($grid_s) s |",
			"| tune | \($tune_starts) | \($tune | load | round) s | \($tune_time | round) s | \($tune_s) s |", "",
			"tune chose \($chosen), for which the grid found \($found); its best is \($best).",
			"It took \($tune_time / $grid_time * 100 | round)% of the time.\n"] | join("\n")
		| if $found >= 0.95 * $best and $tune_time < $grid_time / 2 then . else halt_error(1) end'
}

case ${1:-} in
simulate) go test -C "$root" ./internal/tune -run 'TestTable' -v -timeout 0 -table "${SEEDS:-100}" ;;
grid) measure run grid ;;
tune) measure tune tune "${@:2}" ;;
judge) judge ;;
vllm)
	measure run grid
	measure tune tune
	judge
	;;
*) echo "usage: lab/tune.sh simulate|vllm|grid|tune|judge" >&2 && exit 2 ;;
esac
