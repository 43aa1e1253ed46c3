#!/usr/bin/env bash
# Runs the real `vllm bench serve` and our mock for it against llama-server.
# It fails unless our result has every key of theirs, and the same request and
# output token totals. Then it runs lab/raw.sh. CI does not run it.
#
#   lab/peers.sh [FLAG...]    extra flags go to both clients
#
# It needs micromamba and jq. The peer and both results go in $INFERBENCH_LAB.
set -euo pipefail

die() {
	echo "peers: $*" >&2
	exit 1
}

start_server() {
	local port
	port=$("$peer/bin/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	url=http://127.0.0.1:$port
	"$lab/llama/bin/llama-server" --model "$lab/model/tiny.gguf" --alias tiny --host 127.0.0.1 --port "$port" \
		--offline --no-ui --threads 1 --parallel 4 --ctx-size 16384 --cache-ram 256 >"$out/server.log" 2>&1 &
	server=$!
	trap 'kill "$server" 2>/dev/null' EXIT
	for _ in {1..300}; do
		curl --silent --fail --noproxy '*' --output /dev/null "$url/health" && return
		kill -0 "$server" 2>/dev/null || break
		sleep 0.2
	done
	die "llama-server did not start: see $out/server.log"
}

# This calls what the vllm command calls, in order to change one thing.
# llama-server closes a connection after a stream without saying so, and the peer fails
# each request that it then sends there. So it is made to open a new one every time.
theirs() {
	timeout 600 "$peer/bin/python" -c 'import aiohttp, argparse, vllm.benchmarks.serve as serve
connector = aiohttp.TCPConnector
aiohttp.TCPConnector = lambda limit, **_: connector(limit=limit, force_close=True)
parser = argparse.ArgumentParser()
serve.add_cli_args(parser)
serve.main(parser.parse_args())' "$@"
}

compare() {
	local both=(jq -nr --slurpfile theirs "$out/theirs.json" --slurpfile ours "$out/ours.json") problems
	"${both[@]}" '["KEY", "THEIRS", "OURS"], ($theirs[0] + $ours[0] | keys_unsorted[] as $key | [$key, (
		$theirs[0], $ours[0] | if has($key) | not then "-" else .[$key] |
		if type == "array" then "[\(length)]" elif type == "number" then . * 1000 | round / 1000 else tojson[-24:] end end
	)]) | @tsv' | expand -t 28
	problems=$("${both[@]}" '$theirs[0] as $t | $ours[0] as $o |
		(($t | keys) - ($o | keys) | .[] | "ours lacks \(.)"),
		(("completed", "total_output_tokens") | select($t[.] != $o[.]) | "\(.) is \($o[.]), and theirs \($t[.])"),
		(select($t.completed != $t.num_prompts) | "the peer completed only \($t.completed) requests")')
	[[ -z $problems ]] || die "$problems"
	echo "peers: every key is there, and the totals agree" >&2
}

for program in micromamba jq curl; do
	command -v "$program" >/dev/null || die "$program is not on PATH"
done
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
lab=${INFERBENCH_LAB:-$HOME/.cache/inferbench/lab}
peer=$lab/vllm out=$lab/peers

"$root/lab/install.sh" llama model vllm
rm -rf "${out:?}"
mkdir "$out"
go build -C "$root" -o "$out/inferbench" ./cmd/inferbench
start_server

export HF_HUB_OFFLINE=1 VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 OPENAI_API_KEY=unused
flags=(
	--base-url "$url" --endpoint /v1/completions --model tiny --tokenizer "$lab/model"
	--dataset-name random --random-input-len 128 --random-output-len 64 --ignore-eos
	--num-prompts 100 --max-concurrency 4 --goodput ttft:1000 tpot:100 --metadata machine=lab
	--percentile-metrics ttft,tpot,itl,e2el --metric-percentiles 50,99,99.9
	--save-result --save-detailed --result-dir "$out" "$@"
)
theirs "${flags[@]}" --result-filename theirs.json >"$out/theirs.log" 2>&1 || die "the peer failed: see $out/theirs.log"
"$out/inferbench" as vllm-bench-serve "${flags[@]}" --result-filename ours.json --out "$out/run" >"$out/ours.log"
compare
"$root/lab/raw.sh"
