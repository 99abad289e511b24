"""A real worker of a real server, warmed up, and stopped between its turns."""

import subprocess
import sys

from tunebench_runner.protocol.channel import Channel


class RealWorker:
    def __init__(self, model, workload, settings):
        command = [sys.executable, "-c", "from tunebench_runner.process.server import main; main()"]
        self._server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._channel = Channel(self._server.stdout.fileno(), self._server.stdin.fileno())
        self._ask(op="preload", parts=["dynamo"])
        self._channel.send({"op": "start", "worker": 1})
        self._call("prepare", model=model, workload=workload, settings=settings, purpose="timing", new_inputs=False)
        self.pass_s = self._call("warm_up")["pass_s"]

    def time(self, passes):
        return self._call("time", passes=passes)["series_ms"]

    def end(self):
        self._server.communicate()

    def _call(self, call, **arguments):
        return self._ask(op="call", worker=1, call=call, arguments=arguments)

    def _ask(self, **request):
        self._channel.send(request)
        answer = next(message for message in self._channel if message["event"] in ("reply", "failure", "exit"))
        assert answer["event"] == "reply", answer
        return answer["result"]
