"""Hands for a model too small to call tools. The real server's words become a summary, a question or the file `answer`.

It reads `notes.txt` for the model, and passes every request for a list of models on.
"""

import httpx2

from tests.fakes.model import ModelServer, call, turn


class Interpreter(ModelServer):
    def __init__(self, upstream, sampling):
        """`sampling` gives more fields for a request, when told whether that is for a summary."""
        super().__init__()
        self.upstream, self._sampling = upstream, sampling
        self.respond_with(self._answer)

    def _answer(self, request):
        if len(request.messages) == 1 and "</your_progress>" not in request.text:
            return call("read", path="notes.txt")
        is_summary = len(request.messages) > 1
        body = {name: request.body[name] for name in ("model", "messages")} | self._sampling(is_summary)
        response = httpx2.post(f"{self.upstream}/v1/chat/completions", json=body, timeout=600, trust_env=False)
        assert response.is_success, response.text
        text = response.json()["choices"][0]["message"]["content"]
        if not is_summary and text.endswith("?"):
            return call("ask", question=text)
        return text if is_summary else turn(call("write", path="answer", content=text), call("finish", summary="Done."))
