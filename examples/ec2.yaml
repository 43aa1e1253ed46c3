# yaml-language-server: $schema=../plan.schema.json
# Which instance type serves this model most cheaply? Launches one of each, and terminates them.
# The region's quota "Running On-Demand G and VT instances" must allow their 8 vCPUs. A new account's is 0.
version: 1
name: which-instance
hosts:
  - &host
    ec2: &ec2
      instance_type: g5.xlarge
      region: us-east-1
      ebs: {size_gib: 200, type: gp3, iops: 4000, throughput: 1000}   # the default reads only 125 MiB/s
    usd_per_hour: 1.01            # look up today's prices
    deadline: 2h                  # the instance ends itself then, whatever happens here
  - <<: *host
    ec2: {<<: *ec2, instance_type: g6e.xlarge}
    usd_per_hour: 1.87
server:
  engine: vllm
  image: vllm/vllm-openai:v0.10.2
  model: Qwen/Qwen2.5-7B-Instruct
  start_timeout: 30m              # a new instance has neither the image nor the weights
  args: {max-model-len: 4096}
workload: {input_tokens: 1024, output_tokens: 128}
load: {concurrency: [1, 8, 32], duration: 60s}
slo: {ttft_p99: 2s}
