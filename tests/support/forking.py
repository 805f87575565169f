"""Starts the gateway's processes by forking one that has loaded everything, which saves a second for each.

After `install()`, a `python -P -m` of ours that is started through `subprocess` is such a fork, and so are
those that it starts in turn. It gets the caller's arguments, files, environment, folder and umask. Any other
command runs as usual, and so does one whose environment would change how Python starts.
"""

import atexit
import gc
import inspect
import io
import os
import pickle
import pkgutil
import re
import runpy
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

import psutil

from tests.support import clock

ROOT = Path(__file__).parents[2]
_Popen = subprocess.Popen
_starting = threading.Lock()
#: Holds the server's socket, and a file `PARENT-CHILD` for each fork that is running.
_folder = None
_serving = _settings = None


def install(folder=None):
    """With `folder`, which is `server()` in another process, this one shares that server."""
    global _settings, _folder
    _settings, _folder = _start_up_settings(os.environ), folder and Path(folder)
    subprocess.Popen = Popen


def environment():
    """For a new interpreter whose workers are to be forks."""
    return {"PYTHONPATH": f"{server()}{os.pathsep}{ROOT}"}


def finish():
    """Ends the forks, and waits so that `time` counts their CPU."""
    subprocess.Popen = _Popen
    if _serving:
        _serving.communicate()


def descendants(pid):
    """As psutil's `children(recursive=True)`, with the forks that each of them asked for."""
    found = []
    with suppress(psutil.NoSuchProcess):
        found = psutil.Process(pid).children()
    for mark in _folder.glob(f"{pid}-*") if _folder else ():
        with suppress(psutil.NoSuchProcess):
            found.append(psutil.Process(int(mark.name.partition("-")[2])))
    found.sort(key=lambda child: child.pid)
    return found + [each for child in found for each in descendants(child.pid)]


def _start_up_settings(environment):
    found = {name: value for name, value in environment.items() if re.match("PYTHON|LC_|LANG|TZ", name)}
    path = set(found.pop("PYTHONPATH", "").split(os.pathsep))
    return found, path - {"", str(ROOT), environment.get(clock.VARIABLE)}


class Popen(_Popen):
    _keeper = None

    def _execute_child(self, *arguments):
        given = inspect.signature(super()._execute_child).bind(*arguments).arguments
        words = list(map(str, self.args)) if isinstance(self.args, list) else []
        environment = dict(os.environ if given["env"] is None else given["env"])
        if (
            words[:3] != [sys.executable, "-P", "-m"]
            or words[3] not in ("gateway", "loop_gateway._run")
            or _start_up_settings(environment) != _settings
            or given["preexec_fn"]
            or given["start_new_session"]
        ):
            super()._execute_child(*arguments)
            return
        pipes = [given[name + end] for name in ("p2c", "c2p", "err") for end in ("read", "write")]
        files = {to: to if fd == -1 else fd for to, fd in enumerate((pipes[0], pipes[3], pipes[5]))}
        files |= {fd: fd for fd in given["pass_fds"]}
        umask = os.umask(0o077)
        os.umask(umask)
        folder = os.path.abspath(given["cwd"] or ".")
        order = (os.getpid(), words[3:], environment, folder, umask, list(files))
        self._keeper, self._asking = socket.socket(socket.AF_UNIX), threading.Lock()
        self._keeper.setblocking(True)
        self._keeper.connect(str(server() / "socket"))
        socket.send_fds(self._keeper, [b"."], list(files.values()))
        self._keeper.sendall(pickle.dumps(order))
        self.pid = _read_number(self._keeper)
        self._close_pipe_fds(*pipes)

    def poll(self):
        if not self._keeper:
            return super().poll()
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if not self._keeper:
            return super().wait(timeout)
        ended = select.poll()
        ended.register(self._keeper, select.POLLIN)
        if not ended.poll(None if timeout is None else max(timeout, 0) * 1000):
            raise subprocess.TimeoutExpired(self.args, timeout)
        with self._asking:
            if self.returncode is None:
                self.returncode = _read_number(self._keeper)
        return self.returncode

    def __del__(self):
        if self._keeper:
            self._keeper.close()
        super().__del__()


def _read_number(connection):
    return int(connection.recv(16, socket.MSG_WAITALL))


def server():
    global _folder, _serving
    with _starting:
        if not _folder:
            folder = Path(tempfile.mkdtemp(prefix="forks-"))
            (folder / "sitecustomize.py").write_text(f"import {__name__} as f; f.install({str(folder)!r})")
            with socket.socket(socket.AF_UNIX) as listening:
                listening.bind(str(folder / "socket"))
                listening.listen(128)
                code = f"from {__name__} import _serve; _serve({listening.fileno()})"
                its = os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"}
                _serving = _Popen(
                    [sys.executable, "-P", "-c", code],
                    stdin=subprocess.PIPE,
                    pass_fds=[listening.fileno()],
                    env=its,
                    cwd=folder,
                    start_new_session=True,
                )
            _folder = folder
    return _folder


def _serve(descriptor):
    """Until its standard input closes, which it does when the tests end. Then no fork outlives them."""
    listening = socket.socket(fileno=descriptor)
    _warm_up()
    install(Path.cwd())
    signal.signal(signal.SIGCHLD, _reap)
    while sys.stdin not in select.select([listening, sys.stdin], [], [])[0]:
        with listening.accept()[0] as connection:
            if not os.fork():
                try:
                    listening.close()
                    _keep(connection)
                finally:
                    os._exit(1)
    shutil.rmtree(_folder)
    os.killpg(0, signal.SIGKILL)


def _reap(*_):
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _warm_up():
    gc.disable()
    main = import_module("loop_gateway.gateway.cli").main

    Path("sample.txt").write_text("Dear Ana Reis, call +1 415 555 2671 or a@example.com. password=hunter22\n")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(io.StringIO()):
        main(["redact", "sample.txt", "--no-names"])
        main(["consent", "on", "default"])
    for module in pkgutil.walk_packages([str(ROOT / "gateway")], "loop_gateway.gateway."):
        if not module.name.endswith(("__main__", ".env", ".spans")):
            with suppress(ImportError):
                import_module(module.name)
    for name in ("anyio._backends._asyncio", "httpcore", "psycopg", "sqlalchemy.dialects.postgresql.psycopg"):
        import_module(name)
    gc.freeze()
    gc.enable()


def _keep(connection):
    """The fork's real parent, which tells whoever asked its id and, in the end, its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    received = socket.recv_fds(connection, 1, 64)[1]
    with connection.makefile("rb") as stream:
        parent, words, environment, folder, umask, numbers = pickle.load(stream)
    if not (pid := os.fork()):
        connection.close()
        os.chdir(folder)
        os.umask(umask)
        os.environ.clear()
        os.environ.update(environment)
        _place(received, numbers)
        os._exit(_run(*words))
    for descriptor in received:
        os.close(descriptor)
    mark = _folder / f"{parent}-{pid}"
    mark.touch()
    connection.sendall(b"%16d" % pid)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    mark.unlink()
    connection.sendall(b"%16d" % code)


def _place(received, numbers):
    clear = max(*received, *numbers) + 1
    for offset, descriptor in enumerate(received):
        os.dup2(descriptor, clear + offset)
        os.close(descriptor)
    for offset, number in enumerate(numbers):
        os.dup2(clear + offset, number)
        os.close(clear + offset)
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115


def _run(module, *arguments):
    """As the interpreter would, but for taking every module apart at the end."""
    sys.argv, tempfile.tempdir = [module, *arguments], None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.filterwarnings("ignore", module="runpy")
    if folder := os.environ.get(clock.VARIABLE):
        runpy.run_path(f"{folder}/sitecustomize.py")
    code = 0
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as leaving:
        code = leaving.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError):
        sys.__stdout__.flush()
    return code
