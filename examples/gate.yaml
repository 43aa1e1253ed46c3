# yaml-language-server: $schema=../plan.schema.json
# A regression gate for CI. The two images take turns, and the first is the base:
#   inferbench run examples/gate.yaml --out runs/gate
#   inferbench compare runs/gate --between image
version: 1
name: gate
server:
  engine: vllm
  model: meta-llama/Llama-3.1-8B-Instruct
  image: [my-vllm:main, my-vllm:candidate]
workload: {input_tokens: 1024, output_tokens: 128}
load: {concurrency: [1, 32], duration: 20s}
interleave: true
repeat: 12
