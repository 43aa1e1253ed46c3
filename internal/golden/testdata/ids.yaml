server: {url: "http://localhost:8000", model: m, api: [chat, responses]}
workload:
  - {input_tokens: [128, {min: 64, max: 256}], output_tokens: {mean: 128, sd: 16}}
  - {dataset: sharegpt, more_datasets: [b.jsonl], where: {lang: en}, turns: 3, think_time: 1500ms}
  - {images: synthetic, image_size: 64x32, image_hit_rate: 0.25, extra_body: {top_p: 0.9, stop: [a, b]}}
load: {concurrency: 8, requests: 100}
---
hosts:
  - {ec2: {instance_type: [g6e.2xlarge, g5.12xlarge], region: us-east-1}}
  - {name: lab, ssh: {address: gpu-box}, usd_per_hour: 1.10}
server:
  engine: vllm
  model: org/model
  tensor_parallel: [1, all]
  args: {max-model-len: 4096, enforce-eager: true, lora-modules: {literal: [a, b]}}
  env: {MODE: fast}
load: {rate: 2.5, burstiness: 0.5, duration: 90s, warmup: 5s}
seed: 3
---
server: {command: "serve --port {port}", copies: max 4}
load:
  - {search: rate, rate: 4}
  - {search: concurrency, requests: 50}
slo: {ttft_p99: 500ms, tpot_mean: 50ms, error_rate: 2%}
---
server: {engine: torchserve, model: net.mar, torchserve: {workers: [1, 4], batch_delay: 20ms}}
workload: {body: cat.jpg}
load: {offline: true}
---
server: {url: "http://localhost:8000"}
workload: {trace: trace.jsonl}
load: {speed: 2}
