"""Draws the last step of a profiler's trace: python docs/images/draw_trace.py TRACE.json > trace.svg"""

import json
import re
import sys
from html import escape
from pathlib import Path

WIDTH, LEFT, ROW, DEPTH = 980, 96, 20, 3
FONT = 'font-family="sans-serif" font-size="11"'
COLOURS = {
    "user_annotation": "#dde3ea",
    "cpu_op": "#a9ccec",
    "kernel": "#76b900",
    "gpu_memcpy": "#f2b155",
    "gpu_memset": "#f2b155",
}


def text(x, y, words, more=""):
    return f'<text x="{x:.0f}" y="{y}"{more}>{escape(words)}</text>'


def draw(events):
    spans = sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"]))
    step = [e for e in spans if e["cat"] == "user_annotation" and e["name"].startswith("ProfilerStep")][-1]
    spans = [e for e in spans if e["ts"] >= step["ts"] and e is not step]
    scale = (WIDTH - LEFT - 10) / step["dur"]
    lanes = {}
    for event in sorted((e for e in spans if e["cat"] in COLOURS), key=lambda e: "stream" in e["args"]):
        lanes.setdefault((event["pid"], event["tid"]), []).append(event)
    shapes, top, places = [], 10, {}
    for (_, thread), members in lanes.items():
        on_gpu = "stream" in members[0]["args"]
        top += 24 * on_gpu
        title = (
            f"GPU stream {thread}" if on_gpu else "CPU, main" if thread == step["tid"] else "CPU, backward"
        )
        shapes.append(text(4, top + 14, title))
        ends, deepest = [], 0
        for event in members:
            ends = [end for end in ends if end > event["ts"]] + [event["ts"] + event["dur"]]
            depth = min(len(ends), DEPTH) - 1
            deepest = max(deepest, depth)
            x, y, width = LEFT + (event["ts"] - step["ts"]) * scale, top + depth * ROW, event["dur"] * scale
            places[on_gpu, event["args"].get("correlation" if on_gpu else "External id")] = x, y
            if len(ends) <= DEPTH:
                size = f'width="{max(width, 1.5):.1f}" height="{ROW - 2}"'
                shapes.append(f'<rect x="{x:.1f}" y="{y}" {size} fill="{COLOURS[event["cat"]]}"/>')
                name = re.sub(r".*(::|: )|#.*", "", event["name"])
                if not on_gpu and width > 6.2 * len(name):
                    shapes.append(text(x + 2, y + 13, name))
        top += (deepest + 1) * ROW + 8
    arrows = []
    for call in (
        e for e in spans if e["cat"] == "cuda_runtime" and (True, e["args"]["correlation"]) in places
    ):
        x, y = places[True, call["args"]["correlation"]]
        start = (
            LEFT + (call["ts"] - step["ts"]) * scale,
            places[False, call["args"]["External id"]][1] + ROW - 2,
        )
        arrows.append(f"M{start[0]:.0f} {start[1]}L{x:.0f} {y}")
    key = f"One step of {step['dur'] / 1000:.1f} ms. Kernels are green and copies orange."
    return [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top + 22}" {FONT}>',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<path d="{"".join(arrows)}" stroke="#889" stroke-width="0.7"/>',
        *shapes,
        text(LEFT, top + 12, f"{key} A line leads from each launch to its work.", ' fill="#556"'),
        "</svg>",
    ]


if __name__ == "__main__":
    sys.stdout.write("\n".join(draw(json.loads(Path(sys.argv[1]).read_text("utf-8"))["traceEvents"])) + "\n")
