#!/usr/bin/env bash
# Shows what each hand-made fast path buys. It builds the program with one of them switched off, and compares its
# CPU time with the whole program's, on the load where that path matters most. CI does not run it.
#
# It needs Linux, two idle cores and taskset. ROUNDS sets the number of turns (5).
set -euo pipefail
export LC_ALL=C

rounds=${ROUNDS:-5}
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
out=${INFERBENCH_LAB:-$HOME/.cache/inferbench/lab}/machinery

die() {
	echo "machinery: $*" >&2
	exit 1
}

# without NAME FILE FUNCTION STATEMENT builds a program in which the function begins with that statement.
without() {
	local name=$1 file=$root/internal/$2 function=$3 statement=$4
	sed "/^func .*\b$function(.*{\$/a $statement" "$file" >"$name.go"
	! cmp -s "$file" "$name.go" || die "$file has no function $function"
	printf '{"Replace": {"%s": "%s"}}' "$file" "$out/$name.go" >"$name.json"
	CGO_ENABLED=0 go build -C "$root" -overlay "$out/$name.json" -o "$out/$name" ./cmd/inferbench
}

# seconds PROGRAM LOAD prints the CPU time that a program takes for a load.
seconds() {
	local TIMEFORMAT='%U %S' flags
	case $2 in
	streams) flags="--url $url --model referee --concurrency 1000 --requests 3000 --output-tokens 128" ;;
	raw) flags="--url $url/predictions/x --api raw --body body --concurrency 32 --requests 100000" ;;
	esac
	rm -rf run
	# shellcheck disable=SC2086 # The flags are words.
	{ time taskset --cpu-list "$core" "./$1" run $flags --warmup 0 --quiet --out run >log 2>&1; } 2>cpu ||
		die "$1 failed: see $out/log"
	awk '{ print $1 + $2 }' cpu
}

# turn LOAD NAME... notes each program's time over the whole program's.
turn() {
	local load=$1 whole name plain
	shift
	whole=$(seconds inferbench "$load")
	for name; do
		plain=$(seconds "$name" "$load")
		awk "BEGIN { printf \"%.2f\n\", $plain / $whole }" >>"$name.ratios"
	done
}

rm -rf "${out:?}"
mkdir -p "$out"
cd "$out"
CGO_ENABLED=0 go build -C "$root" -o "$out/" ./cmd/inferbench ./lab/referee
without poller wire/socket_linux.go newSocket 'return &plainSocket{Conn: conn}, nil'
without stencil api/stencil.go cut 'return'
without head wire/head.go plainHead 'return 0, 0'
without encoder record/json.go AppendJSON 'plain, _ := json.Marshal(r); return append(b, plain...)'
printf '%0256d' 0 >body

ulimit -n "$(ulimit -Hn)"
cores=$(taskset --cpu-list --pid $$)
cores=${cores##* }
core=${cores##*[,-]} # the last is the client's, and the first the server's
coproc taskset --cpu-list "${cores%%[,-]*}" ./referee # its input closes however this script ends
read -r url <&"${COPROC[0]}"

for ((round = 0; round < rounds; round++)); do
	turn streams poller stencil
	for _ in 1 2 3; do # These runs are short, and their times vary more.
		turn raw head encoder
	done
done
for name in poller stencil head encoder; do
	median=$(sort -n $name.ratios | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }')
	printf 'without the %-8s %s times the CPU (%s)\n' $name "$median" "$(paste -sd ' ' $name.ratios)"
done
