"""A way to a server on loopback that a test can close and open."""

import socket
import socketserver
import threading
from contextlib import suppress
from select import select


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to ``port``. While it is not ``open``, it drops each one that carries anything."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.open = ("127.0.0.1", port), True
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(self.target) as server:
            while True:
                for source in select([client, server], [], [])[0]:
                    if not (data := source.recv(2**16)) or not self.open:
                        return
                    (server if source is client else client).sendall(data)
