"""Serve a small local model as the LLM of docs/llm-labels.md. It needs transformers and torch.

python serve_model.py [MODEL]
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

name = sys.argv[1] if len(sys.argv) > 1 else "google/flan-t5-small"
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)


class ChatCompletions(BaseHTTPRequestHandler):
    """As much of OpenAI's chat completions API as the tutorial uses."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = tokenizer(request["messages"][-1]["content"], return_tensors="pt")
        made = model.generate(
            **prompt, max_new_tokens=8, output_scores=True, return_dict_in_generate=True
        )
        [logs] = model.compute_transition_scores(made.sequences, made.scores, normalize_logits=True)
        choice = {
            "message": {"content": tokenizer.decode(made.sequences[0], skip_special_tokens=True)},
            "logprobs": {"content": [{"logprob": log} for log in logs.tolist()]},
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


server = HTTPServer(("127.0.0.1", 0), ChatCompletions)
print(f"export LLM_URL=http://127.0.0.1:{server.server_port}/v1/chat/completions", flush=True)
server.serve_forever()
