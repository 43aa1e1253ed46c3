server: {url: "http://127.0.0.1:18999", model: sim}
workload: {dataset: rows.jsonl, output_tokens: 4}
load: [{concurrency: 1, requests: 4}, {rate: 4, arrival: even, requests: 6, warmup: 0}, {concurrency: 2, requests: 4}]
slo: {ttft_p50: 10s, error_rate: 5%}
paths_from: .
