name: fixture
hosts: {name: box, usd_per_hour: 2}
server: {url: "http://127.0.0.1:18999"}
workload:
  output_tokens: 4
  mix:
    - {name: chat, weight: 2, input_tokens: 32, slo: {ttft_p50: 1s}}
    - {name: agent, weight: 1, input_tokens: 16, turns: 2}
load: {rate: 20, arrival: even, requests: 6, warmup: 0}
repeat: 3
---
hosts: {name: box, usd_per_hour: 2}
server: {url: "http://127.0.0.1:18999", usd_per_million_input: 1, usd_per_million_output: 2}
workload: {dataset: rows.jsonl, answer_column: answer, grade: number, output_tokens: 4}
load: {concurrency: 2, requests: 4, warmup: 0}
save_replies: true
---
hosts: {name: box, usd_per_hour: 2}
server: {url: "http://127.0.0.1:18999"}
workload: {input_tokens: 32, output_tokens: 4}
load: {search: concurrency, concurrency: 2, requests: 4, warmup: 0}
slo: {error_rate: 0}
