name: fixture
hosts: {name: box}
server: {engine: sim, args: {max-batch: [1, 4], step: 2ms}}
workload: {input_tokens: 8, output_tokens: 2}
load: {offline: true, requests: 4, warmup: 0}
