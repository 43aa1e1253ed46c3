package telemetry

import (
	"context"
	"sync"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
)

// Host reads cpu_percent, of the whole machine since the last call, and memory_mib, which leaves
// out what the kernel can reclaim. The first call has no cpu_percent.
func Host() Source {
	var meter cpuMeter
	return func(ctx context.Context, into map[string]float64) {
		if times, err := cpu.TimesWithContext(ctx, false); err == nil && len(times) > 0 {
			if percent, ok := meter.advance(times[0]); ok {
				into[cpuPercent] = percent
			}
		}
		if m, err := mem.VirtualMemoryWithContext(ctx); err == nil && m.Total > m.Available {
			into[memoryMiB] = float64((m.Total - m.Available) >> 20)
		}
	}
}

// leastCPUSeconds is ten of the kernel's ticks. A share of fewer is mostly rounding.
const leastCPUSeconds = 0.1

type cpuMeter struct {
	mu         sync.Mutex
	started    bool
	busy, idle float64
}

// advance returns the busy share of the time since its last answer.
func (m *cpuMeter) advance(t cpu.TimesStat) (percent float64, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// Guests' time is part of User already. Stolen time was not spent on this machine's work.
	busy := t.User + t.Nice + t.System + t.Irq + t.Softirq
	idle := t.Idle + t.Iowait + t.Steal
	if !m.started {
		m.started = true
		m.busy, m.idle = busy, idle
		return 0, false
	}
	// Linux's iowait can go backwards.
	busySince := max(busy-m.busy, 0)
	idleSince := max(idle-m.idle, 0)
	if busySince+idleSince < leastCPUSeconds {
		return 0, false
	}
	m.busy, m.idle = busy, idle
	return 100 * busySince / (busySince + idleSince), true
}
