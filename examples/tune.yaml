# yaml-language-server: $schema=../plan.schema.json
# Which settings serve the most within the SLO? This tunes the simulated engine in about a minute:
#
#   inferbench tune examples/tune.yaml
version: 1
name: tune
server:
  engine: sim
  args:
    max-batch: [4, 8, 16, 32, 64, 128]
    max-queue: [0, 4]
    context: [32, 4096]           # 32 is too short for these requests
    step: 40ms                    # not a list, so every setting has it
workload: {input_tokens: 32, output_tokens: 4}
load: {search: rate, rate: 100, duration: 700ms, warmup: 0}   # a real engine needs probes of a minute or so
slo: {ttft_p90: 150ms, tpot_p90: 70ms}
