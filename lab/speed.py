"""The measurement behind speed.sh, which runs it in a folder of the lab that holds the binaries.

usage: speed.py ROUNDS CLIENT...
"""

import contextlib
import json
import os
import pty
import resource
import select
import socket
import subprocess
import sys
import termios
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import IO, NamedTuple

PROMPT_TOKENS = 128
WAVES = 3  # requests a stream
LIMIT_S = 300
CHAT = "/v1/chat/completions"
with socket.create_server(("127.0.0.1", 0)) as free:
    METRICS_PORT: int = free.getsockname()[1]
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


class Load(NamedTuple):
    title: str
    streams: int
    tokens: int = 128  # in a reply
    seconds: int = 10  # about how long the waves take
    referee_flags: str = ""

    @property
    def requests(self) -> int:
        return self.streams * WAVES


LOADS = {
    "100": Load("100", 100),
    "1000": Load("1,000", 1000),
    "https": Load("1,000, HTTPS", 1000, referee_flags="-tls"),
    "10000": Load("10,000", 10000, tokens=32, seconds=26, referee_flags="-ttft 1s -itl 250ms"),
}


class Client(NamedTuple):
    title: str
    command: Callable[[str, Load], list[str]]  # from the URL
    result: Callable[[Path], Figures] | None  # from its output: its own count of whole replies, and its timings
    watched: bool = False  # its log is a terminal, and its metrics are scraped


def inferbench(url: str, load: Load) -> list[str]:
    return f"""./inferbench run --url {url} --model referee --concurrency {load.streams}
        --requests {load.requests} --input-tokens {PROMPT_TOKENS} --output-tokens {load.tokens}
        --insecure --warmup 0 --quiet --json --out run-{time.time_ns()}""".split()


def dataset(url: str, load: Load) -> list[str]:
    """The same load, from a dataset."""
    rows = ({"question": f"{n} " + "word " * (PROMPT_TOKENS - 1), "answer": n} for n in range(load.requests))
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = inferbench(url, load)
    at = command.index("--input-tokens")
    command[at : at + 2] = ["--dataset", "rows.jsonl"]
    return command


def graded(url: str, load: Load) -> list[str]:
    """The load from the dataset, with every reply saved and graded."""
    return dataset(url, load) + "--answer-column answer --grade number --save-replies".split()


def watched(url: str, load: Load) -> list[str]:
    """The same load, with the live view and the Prometheus endpoint."""
    command = inferbench(url, load)
    command.remove("--quiet")
    return [*command, "--prometheus", str(METRICS_PORT)]


def inferbench_result(output: Path) -> Figures:
    cell = json.loads(output.read_text())["cells"][0]
    return {"ok": cell["requests"]["ok"]} | {f"{m}_{s}": cell[f"{m}_ms"][s] for m, s in ERRORS}


def vllm(url: str, load: Load) -> list[str]:
    """Calls what the vllm command calls, without loading the server's modules.

    It first sends one request that it leaves out of its figures, and the referee does not.
    """
    main = """import argparse, vllm.benchmarks.serve as serve
parser = argparse.ArgumentParser()
serve.add_cli_args(parser)
serve.main(parser.parse_args())"""
    environment = ["HF_HUB_OFFLINE=1", "VLLM_NO_USAGE_STATS=1", "DO_NOT_TRACK=1", "OPENAI_API_KEY=unused"]
    flags = f"""--backend openai-chat --endpoint-type openai-chat --base-url {url} --endpoint {CHAT}
        --model referee --tokenizer ../model --max-concurrency {load.streams} --num-prompts {load.requests}
        --dataset-name random --random-input-len {PROMPT_TOKENS} --random-output-len {load.tokens} --ignore-eos
        --disable-tqdm --metric-percentiles 50,99 --save-result --result-filename vllm.json"""
    return ["env", *environment, "../vllm/bin/python", "-c", main, *flags.split()]


def vllm_result(_: Path) -> Figures:
    result = json.loads(Path("vllm.json").read_text())
    return {"ok": result["completed"]} | {f"{m}_{s}": result[f"{s}_{m}_ms"] for m, s in ERRORS}


def wrk(url: str, load: Load) -> list[str]:
    """It reads the same streams and looks at nothing in them, so it is the floor."""
    message = {"role": "user", "content": "word " * PROMPT_TOKENS}
    body = {"stream": True, "max_tokens": load.tokens, "messages": [message]}
    Path("post.lua").write_text(f"wrk.method = 'POST'\nwrk.body = [[{json.dumps(body)}]]\n")
    return f"wrk -t1 -c{load.streams} -d{load.seconds}s --timeout 60s -s post.lua {url}{CHAT}".split()


CLIENTS = {
    "inferbench": Client("inferbench", inferbench, inferbench_result),
    "dataset": Client("inferbench, from a dataset", dataset, inferbench_result),
    "graded": Client("inferbench, grading", graded, inferbench_result),
    "watched": Client("inferbench, watched", watched, inferbench_result, watched=True),
    "vllm": Client("`vllm bench serve`", vllm, vllm_result),
    "wrk": Client("wrk", wrk, None),
}


def cpu_so_far(pid: int) -> float:
    """Read the clock that clock_getcpuclockid names, as /proc counts in hundredths of a second."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_so_far(pid: int) -> int:
    _, found, rest = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")
    return int(rest.split()[0]) if found else 0


def watch(screen: int) -> None:
    """Do what a terminal and a Prometheus would."""
    while select.select([screen], [], [], 0)[0]:
        os.read(screen, 1 << 16)
    with contextlib.suppress(OSError):  # It is not listening yet, or no longer.
        urllib.request.urlopen(f"http://127.0.0.1:{METRICS_PORT}/metrics", timeout=5).read()


def run(name: str, command: list[str], referee: IO[str]) -> tuple[Figures, float, float]:
    """Run a client to its end. Return its memory and start-up, and its CPU seconds: all, and at start-up."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    is_watched = CLIENTS[name].watched
    with open(f"{name}.out", "w") as out, open(f"{name}.log", "w") as log:
        began = time.time()
        pinned = ["env", "TERM=xterm", "taskset", "-c", str(CLIENT_CORE), *command]
        client = subprocess.Popen(pinned, stdout=out, stderr=terminal if is_watched else log)
    first = start_cpu = peak_kib = next_look = 0.0
    try:
        while not os.waitid(os.P_PID, client.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if time.time() > began + LIMIT_S:
                sys.exit(f"speed: {name} took over {LIMIT_S} s")
            peak_kib = max(peak_kib, peak_so_far(client.pid))
            if is_watched and time.time() > next_look:
                watch(screen)
                next_look = time.time() + 1
            if select.select([referee], [], [], 0.25)[0]:
                start_cpu = cpu_so_far(client.pid)
                first = float(referee.readline() or sys.exit("speed: the referee ended early"))
        _, status, usage = os.wait4(client.pid, 0)
    finally:
        client.kill()
        os.close(screen)
        os.close(terminal)
    if status or not first:
        sys.exit(f"speed: {name} failed: see {Path.cwd()}/{name}.log and .out")
    # The kernel's figure is exact, but starts from our own size. Below that, the samples must do.
    if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss:
        peak_kib = usage.ru_maxrss
    return {"memory": peak_kib / 1024, "start": (first - began) * 1000}, usage.ru_utime + usage.ru_stime, start_cpu


def trial(name: str, load: Load) -> Figures:
    """Measure a client against a fresh referee, which ends with its input."""
    client = CLIENTS[name]
    command = ["./referee", *load.referee_flags.split()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as referee:
        assert referee.stdout
        url = referee.stdout.readline().strip()
        figures, cpu, start_cpu = run(name, client.command(url, load), referee.stdout)
        truth = json.loads(referee.communicate()[0])
    if truth["peak_in_flight"] != load.streams:
        print(f"speed: {name} held {truth['peak_in_flight']} streams at most, not {load.streams}", file=sys.stderr)
    figures["cpu"] = cpu * 1e6 / truth["token_events"]
    figures["running_cpu"] = (cpu - start_cpu) * 1e6 / truth["token_events"]
    if client.result:
        result = client.result(Path(f"{name}.out"))
        if (ok := min(result["ok"], truth["ok"])) != load.requests:
            sys.exit(f"speed: {name} completed {ok} of {load.requests} requests")
        figures |= {f"{m}_{s}": abs(result[f"{m}_{s}"] - truth[f"{m}_ms"][s]) for m, s in ERRORS}
    return figures


def table(trials: dict[tuple[str, str], list[Figures]]) -> str:
    rows = [["Streams", "Client", *(heading for heading, _ in COLUMNS.values())]]
    rows.append(["--:", "---", *["--:"] * len(COLUMNS)])
    for (title, name), rounds in trials.items():
        cells = (
            format(median(figures[key] for figures in rounds), form) if key in rounds[0] else "–"
            for key, (_, form) in COLUMNS.items()
        )
        rows.append([title, CLIENTS[name].title, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(rounds: int, names: list[str]) -> None:
    os.sched_setaffinity(0, {SERVER_CORE})  # the referee inherits it
    trials: dict[tuple[str, str], list[Figures]] = {}
    for turn in range(1, rounds + 1):
        for key in os.environ.get("LOADS", " ".join(LOADS)).split():
            load = LOADS[key]
            print(f"speed: round {turn} of {rounds}, {load.title} streams", file=sys.stderr)
            # vLLM's client is far behind at 1,000 streams already.
            measured = {name: trial(name, load) for name in names if name != "vllm" or not load.referee_flags}
            for name, figures in measured.items():
                if "wrk" in measured:  # within a round, as a machine's speed drifts
                    figures["ratio"] = figures["cpu"] / measured["wrk"]["cpu"]
                trials.setdefault((load.title, name), []).append(figures)
    print(table(trials))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
