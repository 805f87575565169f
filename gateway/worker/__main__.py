"""The worker's entry point. It lives exactly as long as its pipe to the serving process."""

import gc
import os
import resource
import signal
import sys
from multiprocessing.connection import Connection


def main() -> None:
    # A signal to the whole process group is for the server, which then drains this process in order.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would put raw text on disk.
    gc.set_threshold(50_000)  # Loading makes many objects, and next to no garbage.
    sys.setswitchinterval(0.0005)  # Or each query of the quick stages waits 5 ms behind the redactor.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # Its command line would load rich.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # Or the model's arrays are rounded up to 2 MB.
    connection = Connection(int(sys.argv[1]))

    from gateway.core.logs import log_as_json, log_fault

    log_as_json()
    try:
        start = connection.recv()
        if most := start.config.limits.worker_bytes:
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # It reserves memory for each core.
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        if start.masks:
            from gateway.worker.masking import MaskingWorker as Kind
        else:
            from gateway.worker.capturing import CapturingWorker as Kind  # type: ignore[assignment]
        sys.path += [folder for folder in start.import_path if folder not in sys.path]
        worker = Kind(start, connection)
        while True:
            worker.receive(connection.recv())
    except (EOFError, ConnectionError):
        os._exit(0)  # A thread may be deep in the model, and holds nothing that needs saving.
    except BaseException as error:
        log_fault("running the worker", error)
        os._exit(1)


if __name__ == "__main__":
    main()
