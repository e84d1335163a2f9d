"""The real command in a fork of the test's process, which saves starting Python and importing the tool."""

import os
import sys
import tempfile
import traceback
import warnings

import buildkit.cli.build
import buildkit.cli.program
from buildkit.diagnosis.causes import catalogue


class Forked:
    """Has what the tests use of Popen."""

    def __init__(self, words, cwd, env):
        catalogue()
        self.returncode, self._streams = None, [tempfile.TemporaryFile("w+") for _ in "12"]  # noqa: SIM115
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # A test's server has a thread.
            self.pid = os.fork()
        if not self.pid:
            os._exit(self._command(words, cwd, env))

    def _command(self, words, cwd, env):
        try:
            for number, stream in enumerate(self._streams, 1):
                os.dup2(stream.fileno(), number)
            sys.stdout, sys.stderr = (open(number, "w", buffering=1) for number in (1, 2))  # noqa: SIM115
            os.chdir(cwd)
            os.environ.clear()
            os.environ.update(env)
            sys.argv = [os.path.join(buildkit.__path__[0], "__main__.py"), *map(str, words)]
            buildkit.cli.program.main()
        except SystemExit as end:
            return end.code or 0
        except BaseException:
            traceback.print_exc()
            return 1
        return 0

    def poll(self, options=os.WNOHANG):
        if self.returncode is None:
            pid, status = os.waitpid(self.pid, options)
            if pid:
                self.returncode = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return self.returncode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def communicate(self):
        self.poll(0)
        texts = []
        for stream in self._streams:
            with stream:
                stream.seek(0)
                texts.append(stream.read())
        return texts
