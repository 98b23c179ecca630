"""A mock of a chat completions server, which routes tickets by keywords and has its faults."""

import json
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

# The first match wins. So a refund is taken for billing, and most of safety goes unnoticed.
KEYWORDS = {
    "Billing.": ("charged", "invoice", "price", "pay", "refund"),
    "Delivery": ("tracking", "courier", "address", "parcels", "label"),
    "returns": ("send it back", "swap"),
    "Safety": ("shock",),
}


def reply_to(prompt):
    """The answer, and its log probability."""
    if zlib.crc32(prompt.encode()) % 40 == 0:
        return "I am sorry, but I cannot help with that.", -0.1
    for answer, words in KEYWORDS.items():
        if any(word in prompt for word in words):
            return answer, -0.2
    return "Product help", -1.5


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests += 1
        if self.server.requests == self.server.fails_at:
            return self.send_error(503)
        answer, log = reply_to(request["messages"][-1]["content"])
        choice = {"message": {"content": answer}, "logprobs": {"content": [{"logprob": log}]}}
        self.send_response(200)
        self.end_headers()
        return self.wfile.write(json.dumps({"choices": [choice]}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def mock_llm(monkeypatch):
    """Serve at `LLM_URL`, and count the `requests`. The one numbered `fails_at` gets an error."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fails_at = 0, None
        monkeypatch.setenv("LLM_URL", f"http://127.0.0.1:{server.server_port}/v1/chat/completions")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
