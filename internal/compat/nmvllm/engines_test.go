package nmvllm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

const smallBatch = `"input-len": [16], "output-len": [2], "num-prompts": [2]`

// replace puts a script in the place of one of the lab's programs.
func (l *lab) replace(program, script string) {
	if err := os.WriteFile(filepath.Join(l.dir, program), []byte(script), 0o700); err != nil {
		l.t.Fatal(err)
	}
}

func TestThroughputGetsTheScriptsEngineDefaults(t *testing.T) {
	l := newLab(t)
	path := config(t, entry("throughput", oneModel, smallBatch))
	l.run(path).Want(0)
	l.run(path, "--server-defaults").Want(0)
	l.wantStarted(
		`serve org/m .* --generation-config vllm --max-num-batched-tokens 16384 --tensor-parallel-size 1 .*`,
		`serve org/m .* --enable-prompt-tokens-details --tensor-parallel-size 1 .*`,
	)
}

// A CUDA image on a machine without a card has an nvidia-smi that finds none.
func TestNoTensorParallelKeyNeedsNoGPU(t *testing.T) {
	l := newLab(t)
	noCards, err := os.ReadFile(filepath.Join(gputest.Install(t, 0), "nvidia-smi"))
	if err != nil {
		t.Fatal(err)
	}
	l.replace("nvidia-smi", string(noCards))
	l.run(config(t, entry("serving", dense, onePair), entry("throughput", oneModel, smallBatch))).Want(0)
	l.files("*", 2)
	l.run(config(t, entry("serving", dense+`, "tensor_parallel_size": 2`, onePair))).Want(2, "needs a GPU")
}

// forkPython has the module vllm, and starts this test program as the fork's OpenAI server.
const forkPython = `#!/bin/sh
[ "$1" = -c ] && exit 0
echo "$*" >> %q
[ "$2" = vllm.entrypoints.openai.api_server ] || exit 2
while [ "$1" != --port ]; do shift; done
exec %q sim --model org/m --port "$2"
`

func TestTheForkHasNoProgram(t *testing.T) {
	l := newLab(t)
	if err := os.Remove(filepath.Join(l.dir, "vllm")); err != nil {
		t.Fatal(err)
	}
	program, _ := os.Executable()
	l.replace("python3", fmt.Sprintf(forkPython, filepath.Join(l.dir, "started"), program))
	l.env = append(l.env, "PATH="+l.dir)
	const tokenizer = `, "tokenizer": ["estimate"]`
	sparse := entry("serving", oneModel+`, "sparsity": ["sparse_w16a16"]`, onePair+tokenizer)
	l.run(config(t, sparse, entry("throughput", oneModel, smallBatch+tokenizer)), "--out", "run").
		Want(0, "vllm.entrypoints.openai.api_server")
	const start = `-m vllm.entrypoints.openai.api_server --model org/m --host 127.0.0.1 --port \d+ ` +
		`--tensor-parallel-size 1 --disable-log-requests --max-model-len 2048 `
	l.wantStarted(start+`--sparsity sparse_w16a16 --tokenizer estimate`, start+`--tokenizer estimate`)
	l.files("*", 2)

	// The fork's CompletionRequest forbids any field that it does not declare.
	for _, cell := range read(t, filepath.Join(l.dir, "run", "results.json")).Get("cells").Array() {
		if got := cell.Get("params.extra_body.@keys|@ugly").Raw; got != `["temperature","top_p"]` {
			t.Errorf("the fork was sent the fields %s", got)
		}
	}

	l.replace("python3", "#!/bin/sh\nexit 1\n")
	l.run(config(t, entry("serving", dense, onePair))).Want(2, "vllm is not on the PATH")
}
