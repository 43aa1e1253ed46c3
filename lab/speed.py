"""The measurement behind speed.sh, which runs it in a folder of the lab that holds the binaries.

usage: speed.py ROUNDS CLIENT...
"""

import json
import os
import resource
import select
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import IO, NamedTuple

STREAMS = (100, 1000)
TOKENS = 128  # in a prompt, and in a reply
WAVES = 3  # requests a stream: about 10 s at the referee's pace
LIMIT_S = 300
CHAT = "/v1/chat/completions"
ERRORS = [(metric, stat) for metric in ("ttft", "itl") for stat in ("p50", "p99")]
CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]
COLUMNS = {  # a figure's heading and format
    "ttft_p50": ("TTFT error p50 (ms)", ",.3f"),
    "ttft_p99": ("TTFT error p99 (ms)", ",.3f"),
    "itl_p50": ("ITL error p50 (ms)", ",.3f"),
    "itl_p99": ("ITL error p99 (ms)", ",.3f"),
    "cpu": ("CPU per event (µs)", ",.1f"),
    "ratio": ("× wrk", ".2f"),
    "running_cpu": ("CPU without start-up (µs)", ",.1f"),
    "memory": ("Peak memory (MiB)", ",.0f"),
    "start": ("Start-up (ms)", ",.0f"),
}

Figures = dict[str, float]


class Client(NamedTuple):
    title: str
    command: Callable[[str, int], list[str]]  # from the URL and the number of streams
    result: Callable[[], Figures] | None  # its own count of whole replies, and its timings


def inferbench(url: str, streams: int) -> list[str]:
    return f"""./inferbench run --url {url} --model referee --concurrency {streams}
        --requests {streams * WAVES} --input-tokens {TOKENS} --output-tokens {TOKENS}
        --warmup 0 --quiet --json --out run-{time.time_ns()}""".split()


def graded(url: str, streams: int) -> list[str]:
    """The same load from a dataset, with every reply saved and graded."""
    rows = ({"question": f"{n} " + "word " * (TOKENS - 1), "answer": n} for n in range(streams * WAVES))
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = inferbench(url, streams)
    at = command.index("--input-tokens")
    command[at : at + 2] = "--dataset rows.jsonl --answer-column answer --grade number --save-replies".split()
    return command


def inferbench_result() -> Figures:
    cell = json.loads(Path("inferbench.out").read_text())["cells"][0]
    return {"ok": cell["requests"]["ok"]} | {f"{m}_{s}": cell[f"{m}_ms"][s] for m, s in ERRORS}


def vllm(url: str, streams: int) -> list[str]:
    """Calls what the vllm command calls, without loading the server's modules.

    It first sends one request that it leaves out of its figures, and the referee does not.
    """
    main = """import argparse, vllm.benchmarks.serve as serve
parser = argparse.ArgumentParser()
serve.add_cli_args(parser)
serve.main(parser.parse_args())"""
    environment = ["HF_HUB_OFFLINE=1", "VLLM_NO_USAGE_STATS=1", "DO_NOT_TRACK=1", "OPENAI_API_KEY=unused"]
    flags = f"""--backend openai-chat --endpoint-type openai-chat --base-url {url} --endpoint {CHAT}
        --model referee --tokenizer ../model --max-concurrency {streams} --num-prompts {streams * WAVES}
        --dataset-name random --random-input-len {TOKENS} --random-output-len {TOKENS} --ignore-eos
        --disable-tqdm --metric-percentiles 50,99 --save-result --result-filename vllm.json"""
    return ["env", *environment, "../vllm/bin/python", "-c", main, *flags.split()]


def vllm_result() -> Figures:
    result = json.loads(Path("vllm.json").read_text())
    return {"ok": result["completed"]} | {f"{m}_{s}": result[f"{s}_{m}_ms"] for m, s in ERRORS}


def wrk(url: str, streams: int) -> list[str]:
    """It reads the same streams and looks at nothing in them, so it is the floor."""
    body = {"stream": True, "max_tokens": TOKENS, "messages": [{"role": "user", "content": "word " * TOKENS}]}
    Path("post.lua").write_text(f"wrk.method = 'POST'\nwrk.body = [[{json.dumps(body)}]]\n")
    return f"wrk -t1 -c{streams} -d10s --timeout 60s -s post.lua {url}{CHAT}".split()


CLIENTS = {
    "inferbench": Client("inferbench", inferbench, inferbench_result),
    "graded": Client("inferbench, grading", graded, inferbench_result),
    "vllm": Client("`vllm bench serve`", vllm, vllm_result),
    "wrk": Client("wrk", wrk, None),
}


def cpu_so_far(pid: int) -> float:
    """Read the clock that clock_getcpuclockid names, as /proc counts in hundredths of a second."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_so_far(pid: int) -> int:
    _, found, rest = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")
    return int(rest.split()[0]) if found else 0


def run(name: str, command: list[str], referee: IO[str]) -> tuple[Figures, float, float]:
    """Run a client to its end. Return its memory and start-up, and its CPU seconds: all, and at start-up."""
    with open(f"{name}.out", "w") as out, open(f"{name}.log", "w") as log:
        began = time.time()
        client = subprocess.Popen(["taskset", "-c", str(CLIENT_CORE), *command], stdout=out, stderr=log)
    first = start_cpu = peak_kib = 0.0
    try:
        while not os.waitid(os.P_PID, client.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if time.time() > began + LIMIT_S:
                sys.exit(f"speed: {name} took over {LIMIT_S} s")
            peak_kib = max(peak_kib, peak_so_far(client.pid))
            if select.select([referee], [], [], 0.25)[0]:
                start_cpu = cpu_so_far(client.pid)
                first = float(referee.readline() or sys.exit("speed: the referee ended early"))
        _, status, usage = os.wait4(client.pid, 0)
    finally:
        client.kill()
    if status or not first:
        sys.exit(f"speed: {name} failed: see {Path.cwd()}/{name}.log and .out")
    # The kernel's figure is exact, but starts from our own size. Below that, the samples must do.
    if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak_kib = usage.ru_maxrss
    return {"memory": peak_kib / 1024, "start": (first - began) * 1000}, usage.ru_utime + usage.ru_stime, start_cpu


def trial(name: str, streams: int) -> Figures:
    """Measure a client against a fresh referee, which ends with its input."""
    client = CLIENTS[name]
    with subprocess.Popen(["./referee"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as referee:
        assert referee.stdout
        url = referee.stdout.readline().strip()
        figures, cpu, start_cpu = run(name, client.command(url, streams), referee.stdout)
        truth = json.loads(referee.communicate()[0])
    if truth["peak_in_flight"] != streams:
        print(f"speed: {name} held {truth['peak_in_flight']} streams at most, not {streams}", file=sys.stderr)
    figures["cpu"] = cpu * 1e6 / truth["token_events"]
    figures["running_cpu"] = (cpu - start_cpu) * 1e6 / truth["token_events"]
    if client.result:
        result = client.result()
        if (ok := min(result["ok"], truth["ok"])) != streams * WAVES:
            sys.exit(f"speed: {name} completed {ok} of {streams * WAVES} requests")
        figures |= {f"{m}_{s}": abs(result[f"{m}_{s}"] - truth[f"{m}_ms"][s]) for m, s in ERRORS}
    return figures


def table(trials: dict[tuple[int, str], list[Figures]]) -> str:
    rows = [["Streams", "Client", *(heading for heading, _ in COLUMNS.values())]]
    rows.append(["--:", "---", *["--:"] * len(COLUMNS)])
    for (streams, name), rounds in trials.items():
        cells = (
            format(median(figures[key] for figures in rounds), form) if key in rounds[0] else "–"
            for key, (_, form) in COLUMNS.items()
        )
        rows.append([f"{streams:,}", CLIENTS[name].title, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(rounds: int, names: list[str]) -> None:
    os.sched_setaffinity(0, {SERVER_CORE})  # the referee inherits it
    trials: dict[tuple[int, str], list[Figures]] = {}
    for turn in range(1, rounds + 1):
        for streams in STREAMS:
            print(f"speed: round {turn} of {rounds}, {streams} streams", file=sys.stderr)
            measured = {name: trial(name, streams) for name in names}
            for name, figures in measured.items():
                if "wrk" in measured:  # within a round, as a machine's speed drifts
                    figures["ratio"] = figures["cpu"] / measured["wrk"]["cpu"]
                trials.setdefault((streams, name), []).append(figures)
    print(table(trials))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
