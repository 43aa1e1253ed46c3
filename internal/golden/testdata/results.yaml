hosts: [{name: small, usd_per_hour: 1.2}, {name: large, usd_per_hour: 4}]
server: {url: "http://localhost:8000", model: m}
load: {concurrency: 4, requests: 120}
repeat: 2
target_rate: 100
slo: {ttft_p90: 150ms, itl_max: 15ms, tpot_mean: 11ms}
---
title: open
server: {url: "http://localhost:8000", model: m}
load: {rate: 20, requests: 40}
slo: {ttft_p99: 200ms, e2e_p50: 300ms, error_rate: 0}
---
title: overload
server: {url: "http://localhost:8000", model: m}
load: {rate: 40, concurrency: 64, requests: 150, duration: 5s}
slo: {ttft_p50: 10s}
---
title: failures
server: {url: "http://localhost:8000", model: m}
load: {concurrency: 2, requests: 100}
slo: {error_rate: 10%}
---
title: refused
server: {url: "http://localhost:8000", model: m}
load: {concurrency: 1, requests: 5}
---
title: doubtful
server: {url: "http://localhost:8000", model: m}
load: {concurrency: 3, requests: 30}
---
title: reasoning
server: {url: "http://localhost:8000", model: m, api: anthropic}
load: {concurrency: 3, requests: 30}
salt: "off"
slo: {ttfat_p95: 170ms}
---
title: turns
server: {url: "http://localhost:8000", model: m}
workload: {turns: 3}
load: {concurrency: 2, requests: 30}
---
title: images
server: {url: "http://localhost:8000", model: m}
workload: {images: synthetic, image_hit_rate: 0.5}
load: {offline: true, requests: 30}
---
title: embeddings
server: {url: "http://localhost:8000", model: m, api: embeddings}
load: {rate: 10, ramp_to: 30, requests: 30}
---
title: raw
server: {url: "http://localhost:8000", api: raw}
workload: {body: body.json}
load: {concurrency: 5, requests: 40}
