"""An HTTP server that stops at once, and until then does not wake a hundred times a second to ask whether to."""

import socket
import threading
from contextlib import suppress
from http.server import ThreadingHTTPServer


class QuietServer(ThreadingHTTPServer):
    def start(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def stop(self):
        # On Linux this ends the wait for a connection. Elsewhere that takes up to half a second.
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()
