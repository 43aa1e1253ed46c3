package telemetry

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A GPU is a card, or a MIG slice of one.
type GPU struct {
	Index     int    `json:"index"` // the card's, in nvidia-smi
	UUID      string `json:"uuid"`
	Name      string `json:"name"`
	MemoryMiB int    `json:"memory_mib,omitempty"` // unknown for a slice, and where memory is the host's
}

// findLimit allows for a driver that must first wake eight cards.
const findLimit = 30 * time.Second

// findGPUs returns the visible GPUs and the driver's version. List is the value of CUDA_VISIBLE_DEVICES, if set.
func findGPUs(ctx context.Context, list string, set bool) (gpus []GPU, driver string, err error) {
	ctx, cancel := context.WithTimeout(ctx, findLimit)
	defer cancel()
	cards, driver, err := listCards(ctx)
	if err != nil || len(cards) == 0 || !set {
		return cards, driver, err
	}
	var migs []GPU
	if strings.Contains(list, "MIG-") {
		// Only this listing names the slices.
		listing, err := askOrAbandon(ctx, "-L")
		if err != nil {
			return nil, driver, err
		}
		migs = migSlices(listing)
	}
	return visible(list, cards, migs), driver, nil
}

// listCards returns every card of the machine. A machine without nvidia-smi has none.
func listCards(ctx context.Context) (cards []GPU, driver string, err error) {
	out, err := askOrAbandon(ctx, query("index", "uuid", "memory.total", "driver_version", "name")...)
	if errors.Is(err, exec.ErrNotFound) || strings.TrimSpace(out) == "No devices were found" {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	for _, row := range rows(out, 5) {
		index, err := strconv.Atoi(row[0])
		if err != nil {
			continue
		}
		memory, _ := strconv.Atoi(row[2])
		cards = append(cards, GPU{Index: index, UUID: row[1], Name: row[4], MemoryMiB: memory})
		driver = row[3]
	}
	if len(cards) == 0 {
		return nil, "", fmt.Errorf("nvidia-smi: no GPU in its answer: %.300q", strings.TrimSpace(out))
	}
	return cards, driver, nil
}

// askOrAbandon is smi, but returns when ctx ends: a process stuck in the driver cannot be killed.
func askOrAbandon(ctx context.Context, args ...string) (string, error) {
	var out string
	done := make(chan error, 1)
	go func() {
		var err error
		out, err = smi(ctx, args...)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return out, err
		}
	case <-ctx.Done():
	}
	return "", fmt.Errorf("nvidia-smi did not answer: %w", ctx.Err())
}

var (
	cardLine  = regexp.MustCompile(`^GPU (\d+): (.*) \(UUID: `)
	sliceLine = regexp.MustCompile(`^\s+(MIG \S+)\s+Device\s+\d+: \(UUID: (MIG-[^)]+)\)`)
)

// migSlices reads the output of nvidia-smi -L, where slices are indented under their card.
func migSlices(listing string) []GPU {
	var migs []GPU
	var card GPU
	for line := range strings.Lines(listing) {
		if m := cardLine.FindStringSubmatch(line); m != nil {
			card.Index, _ = strconv.Atoi(m[1])
			card.Name = m[2]
		} else if m := sliceLine.FindStringSubmatch(line); m != nil {
			migs = append(migs, GPU{Index: card.Index, UUID: m[2], Name: card.Name + " " + m[1]})
		}
	}
	return migs
}

// visible applies a value of CUDA_VISIBLE_DEVICES, which nvidia-smi itself ignores.
func visible(list string, cards, migs []GPU) []GPU {
	var gpus []GPU
	for id := range strings.SplitSeq(list, ",") {
		gpu, ok := identify(strings.TrimSpace(id), cards, migs)
		if !ok {
			break
		}
		if slices.Contains(gpus, gpu) {
			return nil // CUDA refuses the whole of such a list
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

// identify returns the card or slice that one entry of CUDA_VISIBLE_DEVICES names.
func identify(id string, cards, migs []GPU) (GPU, bool) {
	byUUID := func(g GPU) bool { return strings.HasPrefix(g.UUID, id) }
	switch {
	case strings.HasPrefix(id, "GPU-"):
		return onlyMatch(cards, byUUID)
	case strings.HasPrefix(id, "MIG-GPU-"):
		// The older form, MIG-<card>/<instance>/<compute instance>, which newer drivers do not list.
		if mig, ok := onlyMatch(migs, func(g GPU) bool { return g.UUID == id }); ok {
			return mig, true
		}
		uuid, _, _ := strings.Cut(strings.TrimPrefix(id, "MIG-"), "/")
		card, ok := identify(uuid, cards, nil)
		return GPU{Index: card.Index, UUID: id, Name: card.Name + " MIG"}, ok
	case strings.HasPrefix(id, "MIG-"):
		return onlyMatch(migs, byUUID)
	}
	index, err := strconv.Atoi(id)
	return onlyMatch(cards, func(g GPU) bool { return err == nil && g.Index == index })
}

// onlyMatch returns the GPU that matches, if just one does.
func onlyMatch(gpus []GPU, match func(GPU) bool) (GPU, bool) {
	i := slices.IndexFunc(gpus, match)
	if i < 0 || slices.ContainsFunc(gpus[i+1:], match) {
		return GPU{}, false
	}
	return gpus[i], true
}

// Visible returns the GPUs of a process that has that CUDA_VISIBLE_DEVICES.
func Visible(ctx context.Context, list string) ([]GPU, error) {
	gpus, _, err := findGPUs(ctx, list, true)
	return gpus, err
}

// AllCards returns every card of the machine, whatever CUDA_VISIBLE_DEVICES hides.
func AllCards(ctx context.Context) ([]GPU, error) {
	gpus, _, err := findGPUs(ctx, "", false)
	return gpus, err
}
