#!/usr/bin/env bash
# The checks that take too long for CI. With no argument it runs all five.
#
#   lab/stress.sh fuzz    every Fuzz target, for FUZZ_TIME each (1m) on FUZZ_WORKERS (every core).
#                         Go keeps an input that fails under testdata/fuzz, where it becomes a test.
#   lab/stress.sh limits  oversized configs, datasets and traces, which must be refused within 1 GiB and 20 s, on Linux
#   lab/stress.sh truths  TRUTHS (20000) streams from a known truth: each figure is right, null or not valid
#   lab/stress.sh race    the suite under the race detector, which needs a C compiler
#   lab/stress.sh soak    SOAK_STREAMS (10000) streams for SOAK_TIME (10m) against sim, on Linux. It
#                         fails unless memory is flat and no goroutine or descriptor is left behind.
set -euo pipefail
cd "$(dirname "$0")/.."
export HF_HUB_OFFLINE=1 AWS_EC2_METADATA_DISABLED=true

fuzz() {
	local file target failed=()
	while IFS=: read -r file target; do
		target=${target#func }
		echo "== $target in ${file%/*}"
		# By default a minute goes on shrinking each new input, which would be most of a short run.
		go test "./${file%/*}" -run '^$' -fuzz "^$target\$" -fuzztime "${FUZZ_TIME:-1m}" -fuzzminimizetime 100x \
			-parallel "${FUZZ_WORKERS:-$(getconf _NPROCESSORS_ONLN)}" </dev/null || failed+=("$target")
	done < <(grep -rEo --include '*_test.go' '^func Fuzz[[:alnum:]_]*' internal | sort)
	if ((${#failed[@]})); then
		echo "stress: failed: ${failed[*]}" >&2
		return 1
	fi
}

# repeated TEXT COUNT
repeated() { head -n "$2" < <(yes "$1") | tr -d '\n'; }

# refused CAUSE ARG... wants the exit code of bad input, and a message with that cause.
refused() {
	local cause=$1 said code=0
	shift
	said=$(ulimit -d $((1 << 20)) && timeout 20 ./inferbench "$@" 2>&1) || code=$?
	echo "${said:0:200}"
	if ((code != 2)) || [[ $said != *"$cause"* ]]; then
		echo "stress: '$*' exited with $code; wanted 2 and '$cause'" >&2
		return 1
	fi
}

limits() (
	scratch=$(mktemp -d)
	trap 'kill "${sim:-}" 2>/dev/null; rm -rf "$scratch"' EXIT
	go build -o "$scratch" ./cmd/inferbench
	cd "$scratch"
	exec 3< <(exec ./inferbench sim --port 0)
	sim=$!
	read -r url <&3
	run=(run --url "$url" --requests 1)

	truncate -s 8G huge.yaml huge.json huge.jsonl huge.csv huge.txt
	{ echo 'a0: &a0 [x, x]' && for i in {1..60}; do echo "a$i: &a$i [*a$((i - 1)), *a$((i - 1))]"; done; } >aliases.yaml
	{ printf 'a: ' && repeated '[' 5000 && repeated ']' 5000; } >deep.yaml
	axis=[$(seq -s, 1000)]
	printf 'server: {url: "%s"}\nworkload: {input_tokens: %s, output_tokens: %s}\nload: {concurrency: %s}\n' "$url" "$axis" "$axis" "$axis" >cells.yaml
	{ printf '{"prompt":' && repeated '[' 20000000; } >deep.jsonl
	{ printf '{"prompt":[' && repeated 1, 20000000 && echo '1]}'; } >wide.jsonl
	{ echo id,prompt && repeated , 40000000; } >wide.csv

	refused 'over the limit' plan huge.yaml
	refused 'aliases' plan aliases.yaml
	refused 'deep' plan deep.yaml
	refused 'limit is 100000' plan cells.yaml
	refused 'over the limit' "${run[@]}" --pricing huge.yaml
	refused 'aliases' "${run[@]}" --pricing aliases.yaml
	refused 'over the limit' "${run[@]}" --tokenizer huge.json
	refused 'over the limit' as nm-vllm -i huge.json -o out
	refused 'aliases' as auto-benchmark --input aliases.yaml --skip true
	refused 'aliases' as fmbench --config-file aliases.yaml
	refused 'aliases' as fmbench-orchestrator --config-file aliases.yaml
	refused 'over the limit' report huge.json
	for flag in --dataset --trace; do
		refused 'huge.jsonl:1' "${run[@]}" $flag huge.jsonl
		refused 'huge.csv:1' "${run[@]}" $flag huge.csv
		refused '200 deep' "${run[@]}" $flag deep.jsonl
		refused '1000000 values' "${run[@]}" $flag wide.jsonl
		refused '1000000 values' "${run[@]}" $flag wide.csv
	done
	refused 'huge.txt:1' "${run[@]}" --dataset huge.txt
	refused 'over the limit' "${run[@]}" --rate-series huge.json
	refused 'over the limit' as vllm-bench-serve --base-url "$url" --dataset-name sonnet --dataset-path huge.txt

	mkdir clips aiperf
	truncate -s 8G clips/huge.wav aiperf/profile_export_aiperf.json aiperf/profile_export.jsonl
	refused 'over the limit' "${run[@]}" --api transcription --audio clips
	refused 'huge.jsonl:1' "${run[@]}" --api transcription --audio huge.jsonl
	refused 'profile_export_aiperf.json' report aiperf/profile_export_aiperf.json
	refused 'profile_export.jsonl' report aiperf/profile_export.jsonl
)

truths() {
	go test ./internal/load -run '^TestEachFigureIsRightOrNullOrNotValid$' -count 1 -timeout 1h \
		-args -truths "${TRUTHS:-20000}"
}

race() { CGO_ENABLED=1 go test -race -count 1 -timeout 1h ./...; }

soak() {
	go test ./internal/cli -tags soak -run '^TestSoak$' -v -count 1 -timeout 0 \
		-args -streams "${SOAK_STREAMS:-10000}" -duration "${SOAK_TIME:-10m}"
}

(($#)) || set -- fuzz limits truths race soak
for part; do
	case $part in
	fuzz | limits | truths | race | soak) "$part" ;;
	*)
		echo "usage: lab/stress.sh [fuzz] [limits] [truths] [race] [soak]" >&2
		exit 2
		;;
	esac
done
