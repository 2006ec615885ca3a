"""Scripts to be recorded. Usage: scenes.py SCENE. They print their own answers as KEY=NUMBER."""

import asyncio
import ctypes
import functools
import gc
import importlib
import itertools
import multiprocessing
import os
import queue
import struct
import sys
import tempfile
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

KEPT = []


def tell(key, value):
    print(f"{key}={value}", flush=True)


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        total = 0
        for i in range(5000):
            total += i % 7


def timed(key, function, *arguments):
    start = time.thread_time_ns()
    function(*arguments)
    tell(key, time.thread_time_ns() - start)


def next_line():
    return sys._getframe(1).f_lineno + 1


class Heavy:
    def run(self):
        tell("heavy_line", next_line())
        spin(0.8)


class Light:
    def run(self):
        spin(0.4)


def cpu():
    timed("heavy_ns", Heavy().run)
    timed("light_ns", Light().run)


def decorate(function):
    @functools.wraps(function)
    def wrapper():
        return function()

    return wrapper


def produce():
    spin(0.05)
    yield 1


@decorate
def consume():
    return sum(produce())


class Größe:
    def __init__(self):
        spin(0.05)


async def inner_task():
    await asyncio.sleep(0)
    spin(0.05)
    time.sleep(0.4)


async def outer_task():
    await inner_task()


def compare(a, b):
    spin(0.05)
    return 0


def sort_in_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def compress():
    data = os.urandom(1 << 18)
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        zlib.compress(data)


def load_plugin():
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "plugin.py"), "w") as file:
            file.write("import __main__\n__main__.spin(0.05)\n")
        sys.path.insert(0, folder)
        importlib.import_module("plugin")


def descend(depth):
    return descend(depth - 1) if depth > 1 else spin(0.05)


def collect():
    graph = [[i] for i in range(50000)]
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        gc.collect()
    return graph


def shapes():
    consume()
    Größe()
    asyncio.run(outer_task())
    sort_in_c()
    compress()
    load_plugin()
    descend(600)
    collect()


def run_threads(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def duel(key, lock, hold):
    is_held = threading.Event()

    def wait():
        is_held.wait()
        start = time.monotonic_ns()
        with lock:
            tell(key, time.monotonic_ns() - start)

    run_threads(lambda: hold(lock, is_held), wait)


def hold_plain(lock, is_held):
    with lock:
        is_held.set()
        time.sleep(0.25)


def hold_recursive(lock, is_held):
    with lock, lock:
        is_held.set()
        time.sleep(0.25)


def hog():
    spin(0.15)


def idle():
    """None of these waits is for a lock."""
    items = queue.Queue()
    run_threads(items.get, lambda: (time.sleep(0.05), items.put(1)))
    threading.Event().wait(0.05)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(time.sleep, 0.05).result()
        time.sleep(0.05)


def locks():
    duel("plain_ns", threading.Lock(), hold_plain)
    duel("recursive_ns", threading.RLock(), hold_recursive)
    idle()
    run_threads(hog, hog)


def keep_small():
    for i in range(200000):
        KEPT[i] = bytes(100)
    tell("kept_bytes", sum(map(sys.getsizeof, KEPT)))


def drop_small():
    for _ in itertools.repeat(None, 200000):
        block = bytes(100)
    tell("dropped_bytes", 200000 * sys.getsizeof(block))


def keep_large():
    KEPT[0] = bytes(30000000)


def heap():
    KEPT.extend([None] * 200000)
    keep_small()
    drop_small()
    keep_large()


def by_fork():
    spin(0.05)


def by_spawn():
    spin(0.05)


def by_forkserver():
    spin(0.05)


def processes():
    for method in "fork", "spawn", "forkserver":
        process = multiprocessing.get_context(method).Process(target=globals()["by_" + method])
        process.start()
        process.join()


def crunch():
    spin(0.15)


def rest():
    time.sleep(0.3)


def serve():
    """Waits until the capture exists."""
    print("ready", flush=True)
    while not os.path.exists(sys.argv[2]):
        time.sleep(0.01)
    for _ in range(3):
        crunch()
        rest()


def make_and_free(number):
    """Each of these functions runs only under the caller with its own number."""
    space = {}
    source = f"""
def generate_{number}():
    yield [str(i) for i in range(20)]
def call_{number}():
    for _ in range(5):
        next(generate_{number}())
"""
    exec(compile(source, f"<made {number}>", "exec"), space)
    space[f"call_{number}"]()
    space.clear()


def sample_often(interval_ns):
    """Sends this thread the agent's own signal, far more often than the kernel's tick would."""
    librt = ctypes.CDLL("librt.so.1")
    timer = ctypes.c_void_p()
    signal, to_thread = 33, 4
    event = struct.pack(
        "Piii44x", threading.get_ident(), signal, to_thread, threading.get_native_id()
    )
    assert librt.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    librt.timer_settime(timer, 0, struct.pack("4l", 0, interval_ns, 0, interval_ns), None)


def delegate(depth):
    yield from delegate(depth - 1) if depth > 0 else [spin(0.05)]


def costly():
    """Each sample takes longer than the time to the next."""
    sample_often(50000)
    list(delegate(800))
    tell("done", 1)


def stress():
    """Its arguments are the seconds, and optionally the nanoseconds between samples."""
    end = time.monotonic() + float(sys.argv[2])

    def work():
        if len(sys.argv) > 3:
            sample_often(int(sys.argv[3]))
        number = 0
        while time.monotonic() < end:
            number += 1
            make_and_free(number % 500)
            if number % 50 == 0:
                run_threads(lambda: list(map(make_and_free, range(3))))
                zlib.compress(bytes(10000))

    def outlive():
        data = os.urandom(1 << 16)
        while True:
            zlib.compress(data, 1)
            time.sleep(0.002)

    sys.setswitchinterval(0.0005)
    threading.Thread(target=outlive, daemon=True).start()
    run_threads(work, work, work)
    tell("done", 1)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
