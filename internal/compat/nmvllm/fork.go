package nmvllm

import (
	"context"
	"os/exec"
	"time"
)

// findModule exits with 0 if Python has vLLM. It does not import it, which would take many seconds.
const findModule = `import importlib.util, sys; sys.exit(importlib.util.find_spec("vllm") is None)`

// hasOnlyTheModule reports whether vLLM is installed here without its program, as nm-vllm's fork is.
func hasOnlyTheModule(ctx context.Context) bool {
	if _, err := exec.LookPath("vllm"); err == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return exec.CommandContext(ctx, "python3", "-c", findModule).Run() == nil
}
