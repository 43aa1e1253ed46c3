#!/usr/bin/env bash
# Checks the recipe for CI, `run --interleave` and then `compare --between`, against two known truths. It needs Linux
# and lab/install.sh's llama and model, and takes about four minutes. CI does not run it.
#
#   1. A llama-server shares its core with a CPU hog that comes and goes. Of COMPARISONS (20) comparisons of that
#      server with itself, at most one in 20 may exit with 3.
#   2. One lab/referee is 10% slower than another, and that must exit with 3.
set -euo pipefail
cd "$(dirname "$0")/.."
export AWS_EC2_METADATA_DISABLED=true CGO_ENABLED=0
lab=${INFERBENCH_LAB:-$HOME/.cache/inferbench/lab}
comparisons=${COMPARISONS:-20}
core=$(taskset -cp $$ | grep -o '[0-9]*$')
scratch=$(mktemp -d)
started=()
trap 'kill "${started[@]}" 2>/dev/null; rm -rf "$scratch"' EXIT

die() {
	echo "interleave: $*" >&2
	exit 1
}

# await LOG PATTERN prints the first match, once the log has one.
await() {
	for _ in {1..600}; do
		grep -m 1 -Eo "$2" "$1" && return
		sleep 0.1
	done
	die "a server did not start: $(tail "$1")"
}

start_llama() {
	local port
	port=$("$lab/py/bin/python" -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	url=http://127.0.0.1:$port
	taskset -c "$core" "$lab/llama/bin/llama-server" --model "$lab/model/tiny.gguf" --alias tiny --host 127.0.0.1 \
		--port "$port" --offline --no-ui --threads 1 --parallel 4 --ctx-size 16384 --cache-ram 256 \
		>"$scratch/llama.log" 2>&1 &
	started+=($!)
	await "$scratch/llama.log" 'server is listening' >/dev/null
}

# The hog stays, and stays away, for 3 s on average. That is about ten repeats.
start_hog() {
	taskset -c "$core" "$lab/py/bin/python" -c 'import random, time
random.seed(1)
while True:
    leave = time.monotonic() + random.expovariate(1 / 3)
    while time.monotonic() < leave:
        pass
    time.sleep(random.expovariate(1 / 3))' &
	started+=($!)
}

# start_referee TTFT ITL sets url. A referee runs until its input ends, so that is a pipe which it holds open itself.
start_referee() {
	mkfifo "$scratch/$1.in"
	"$scratch/referee" -ttft "$1" -itl "$2" <>"$scratch/$1.in" >"$scratch/$1.log" 2>&1 &
	started+=($!)
	url=$(await "$scratch/$1.log" 'http://.*')
}

# gate NAME BASE NEW prints the comparison of two addresses, and returns its exit code.
gate() {
	"$scratch/inferbench" run --url "$2" --url "$3" --interleave --repeat 12 --duration 300ms --warmup 0 \
		--concurrency 1 --input-tokens 32 --output-tokens 8 --quiet --out "$scratch/$1" >"$scratch/run.log" 2>&1 ||
		die "the run failed: $(cat "$scratch/run.log")"
	"$scratch/inferbench" compare "$scratch/$1" --between url
}

go build -o "$scratch" ./cmd/inferbench ./lab/referee
start_llama
start_hog
began=$SECONDS
exits=([0]=0 [3]=0 [4]=0)
for ((i = 1; i <= comparisons; i++)); do
	code=0
	gate "same-$i" "$url" "$url" || code=$?
	[[ -v exits[code] ]] || die "compare exited with $code"
	exits[code]=$((exits[code] + 1))
done
took=$((SECONDS - began))

start_referee 100ms 10ms
base=$url
start_referee 110ms 11ms
slower=0
gate slower "$base" "$url" || slower=$?

echo
echo "llama-server against itself, in $took s: exit 0 ${exits[0]} times, exit 3 ${exits[3]}, exit 4 ${exits[4]}"
echo "the referee, 10% slower: exit $slower"
((exits[3] <= (comparisons + 19) / 20)) || die "too many false alarms"
((slower == 3)) || die "the slowdown was not caught"
