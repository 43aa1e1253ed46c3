package telemetry

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

// usePath leaves dir alone on PATH, and every card visible.
func usePath(t *testing.T, dir string) {
	t.Setenv("PATH", dir)
	t.Setenv("CUDA_VISIBLE_DEVICES", "") // restores it afterwards
	if err := os.Unsetenv("CUDA_VISIBLE_DEVICES"); err != nil {
		t.Fatal(err)
	}
}

func script(t *testing.T, body string) string { return gputest.Script(t, "#!/bin/sh\n"+body) }

func TestVisibleGPUs(t *testing.T) {
	usePath(t, gputest.Install(t, 4))
	h, err := Describe(t.Context())
	want := GPU{3, "GPU-00000003-0000-4000-8000-000000000000", "NVIDIA H100 80GB HBM3", 81559}
	if err != nil || len(h.GPUs) != 4 || h.GPUs[3] != want || h.Driver != "570.86.15" {
		t.Fatalf("got %+v, %v", h, err)
	}
	for list, want := range map[string][]int{
		"": nil, "-1": nil, "NoDevFiles": nil, "1,1": nil, "GPU-0": nil,
		"2, 1": {2, 1}, "0,2,-1,1": {0, 2}, "3,4,0": {3}, "1,,2": {1},
		"GPU-00000002," + want.UUID + ",GPU-f,0": {2, 3},
	} {
		t.Setenv("CUDA_VISIBLE_DEVICES", list)
		h, err := Describe(t.Context())
		var got []int
		for _, g := range h.GPUs {
			got = append(got, g.Index)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v, %v, want %v", list, got, err, want)
		}
	}
}

func TestMIG(t *testing.T) {
	usePath(t, script(t, `case $1 in
-L) echo 'GPU 0: A100 (UUID: GPU-aa)
GPU 1: A100 (UUID: GPU-bb)
  MIG 3g.20gb     Device  0: (UUID: MIG-c1)
  MIG 1g.5gb      Device  1: (UUID: MIG-d2)' ;;
*) echo '0, GPU-aa, 40960, 535.1, A100
1, GPU-bb, 40960, 535.1, A100' ;;
esac`))
	for list, want := range map[string][]GPU{
		"MIG-d2":         {{1, "MIG-d2", "A100 MIG 1g.5gb", 0}},
		"MIG-GPU-bb/1/0": {{1, "MIG-GPU-bb/1/0", "A100 MIG", 0}},
		"MIG-ee":         nil,
	} {
		t.Setenv("CUDA_VISIBLE_DEVICES", list)
		if h, err := Describe(t.Context()); err != nil || !slices.Equal(h.GPUs, want) {
			t.Errorf("%q: got %v, %v, want %v", list, h.GPUs, err, want)
		}
	}
}

func TestDescribeWithoutGPUs(t *testing.T) {
	for _, tc := range []struct{ dir, says string }{
		{t.TempDir(), ""},
		{gputest.Install(t, 0), ""},
		{script(t, "echo Driver/library version mismatch; exit 18"), "version mismatch"},
		{script(t, "echo something else"), "something else"},
	} {
		usePath(t, tc.dir)
		h, err := Describe(t.Context())
		if (err == nil) != (tc.says == "") || err != nil && !strings.Contains(err.Error(), tc.says) {
			t.Errorf("got error %v, want %q", err, tc.says)
		}
		if h.GPUs != nil || h.OS == "" || h.Kernel == "" || h.CPUs == 0 || h.MemoryMiB == 0 {
			t.Errorf("got %+v", h)
		}
	}
}

func TestDescribeWhenItHangs(t *testing.T) {
	usePath(t, script(t, "exec /bin/sleep 60"))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if h, err := Describe(ctx); !errors.Is(err, context.DeadlineExceeded) || h.CPUs == 0 {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestCards(t *testing.T) {
	usePath(t, script(t, `echo 'a, 10, 100, 70.5
b, 30, 200, 100.25
c, 50, [N/A], [Not Supported]
WARNING: infoROM is corrupted'`))
	for ids, want := range map[string]values{
		"a b":   {gpuPercent: 20, gpuMemoryMiB: 300, gpuWatts: 170.75},
		"a c":   {gpuPercent: 30},
		"a z":   {},
		"MIG-a": {},
	} {
		var gpus []GPU
		for id := range strings.FieldsSeq(ids) {
			gpus = append(gpus, GPU{UUID: id})
		}
		if got := read(t.Context(), Cards(gpus)); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", ids, got, want)
		}
	}
}

func TestMockPower(t *testing.T) {
	usePath(t, gputest.Install(t, 4))
	h, err := Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	want := values{gpuPercent: 90, gpuMemoryMiB: 80000, gpuWatts: 500}
	if got := read(t.Context(), Cards(h.GPUs[:2])); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
