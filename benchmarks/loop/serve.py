"""Chat Completions on loopback for local models, given as NAME=PATH. It runs beside TRL."""

import json
import queue
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile
from typing import Any

import torch
import transformers
from tune import TEMPLATE

_MOST_TOKENS = 64
_waiting: queue.SimpleQueue[tuple[dict[str, Any], Future[dict[str, Any]]]] = queue.SimpleQueue()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        answer: Future[dict[str, Any]] = Future()
        _waiting.put((json.loads(self.rfile.read(int(self.headers["Content-Length"]))), answer))
        body = json.dumps(answer.result()).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def main(paths: dict[str, str]) -> None:
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    load = transformers.AutoModelForCausalLM.from_pretrained
    models = {name: load(path, dtype=torch.bfloat16) for name, path in paths.items()}
    tokenizer = transformers.AutoTokenizer.from_pretrained(paths["base"], padding_side="left")
    tokenizer.chat_template = TEMPLATE
    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    while True:
        batch = [_waiting.get()]
        time.sleep(0.5)  # A batch takes little longer than one request.
        batch += [_waiting.get() for _ in range(_waiting.qsize())]
        for name, model in models.items():
            if its := [each for each in batch if each[0]["model"] == name]:
                answers = _generate(model, tokenizer, [request for request, _ in its])
                for (_, waiter), answer in zip(its, answers, strict=True):
                    waiter.set_result(answer)


def _generate(model: Any, tokenizer: Any, requests: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    render = tokenizer.apply_chat_template
    prompts = [
        render(each["messages"], tools=each.get("tools"), add_generation_prompt=True, tokenize=False)
        for each in requests
    ]
    inputs = tokenizer(prompts, padding=True, return_tensors="pt")
    made = model.generate(**inputs, max_new_tokens=_MOST_TOKENS, do_sample=False).tolist()
    for whole, shown in zip(made, inputs.attention_mask.tolist(), strict=True):
        tokens = list(takewhile(lambda token: token != tokenizer.eos_token_id, whole[len(shown) :]))
        ending = "stop" if len(tokens) < _MOST_TOKENS else "length"
        choice = {"message": _message(tokenizer.decode(tokens)), "finish_reason": ending}
        yield {"choices": [choice], "usage": {"prompt_tokens": sum(shown), "completion_tokens": len(tokens)}}


def _message(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        at = text.index("{")
        function = {"name": text[:at].strip(), "arguments": json.dumps(json.loads(text[at:]))}
        call = {"id": "call_1", "type": "function", "function": function}
        return {"role": "assistant", "tool_calls": [call]}
    return {"role": "assistant", "content": text}


if __name__ == "__main__":
    main(dict(each.split("=", 1) for each in sys.argv[1:]))
