# The plan of lab/tune.sh: vLLM's real scheduler with a small KV cache, on the worker of vllm_lab.py.
# Small batches waste steps, and large ones hold up the replies that are under way. vLLM refuses one of the settings.
version: 1
name: tune-vllm
server:
  engine: vllm
  api: completions
  args:
    max-model-len: 512
    max-num-seqs: [2, 4, 16, 64]
    max-num-batched-tokens: [32, 64, 256]
  env:
    LAB_KV_TOKENS: 2048
    LAB_STEP_MS: 25
    LAB_TOKEN_MS: 0.5
    HF_HUB_OFFLINE: 1
    VLLM_NO_USAGE_STATS: 1
    VLLM_HOST_IP: 127.0.0.1
    GLOO_SOCKET_IFNAME: lo
workload: {input_tokens: 128, output_tokens: 8}
# Even arrivals let probes this short measure the grid to within a few percent.
load: {search: rate, rate: 2, arrival: even, duration: 10s}
slo: {ttft_p90: 600ms, itl_p90: 85ms}
