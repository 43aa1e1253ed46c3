// Package gputest is a mock of nvidia-smi.
package gputest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// script answers any order of the fields it knows and, like the real program, refuses others.
const script = `#!/bin/sh
cards=%d fields= format=
for arg; do
	case $arg in
	--query-gpu=*) fields=${arg#*=} ;;
	--format=*) format=${arg#*=} ;;
	*) echo "Invalid combination of input arguments."; exit 2 ;;
	esac
done
[ "$format" = csv,noheader,nounits ] || { echo "The mock knows only csv,noheader,nounits."; exit 2; }
[ $cards -gt 0 ] || { echo "No devices were found"; exit 6; }
IFS=, i=0
while [ $i -lt $cards ]; do
	row=
	for field in $fields; do
		case $field in
		index) value=$i ;;
		uuid) value=$(printf 'GPU-%%08x-0000-4000-8000-000000000000' $i) ;;
		name) value='NVIDIA H100 80GB HBM3' ;;
		driver_version) value=570.86.15 ;;
		memory.total) value=81559 ;;
		memory.used) value=40000 ;;
		utilization.gpu) value=90 ;;
		power.draw) value=250.00 ;;
		*) echo "Field \"$field\" is not a valid field to query."; exit 2 ;;
		esac
		row=${row:+$row, }$value
	done
	echo "$row"
	i=$((i + 1))
done
`

// Install returns a folder to put on PATH, whose nvidia-smi shows that many H100s, each at a
// constant 250 W, 90% busy and using 40,000 MiB. CUDA_VISIBLE_DEVICES still applies to them.
func Install(t testing.TB, gpus int) (dir string) {
	t.Helper()
	return Script(t, fmt.Sprintf(script, gpus))
}

// Script returns a folder to put on PATH, whose nvidia-smi is the given shell script.
func Script(t testing.TB, text string) (dir string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the mock nvidia-smi is a shell script")
	}
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}
