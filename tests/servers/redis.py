import redis

from tests.servers.processes import Server, free_port
from tests.servers.tools import program


class RedisServer(Server):
    def __init__(self, folder, name="redis-server"):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        options = ["--port", self.port, "--bind", "127.0.0.1", "--dir", folder, "--save", ""]
        super().__init__([program(name), *options], folder / "redis.log")
