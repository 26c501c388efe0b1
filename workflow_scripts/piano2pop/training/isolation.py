"""Calls a function in a process of its own, so that a crash, a hang or a ruined CUDA context costs only that call."""

import multiprocessing
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil


class FailedError(Exception):
    """The call gave no result. The message says why, in one line."""


def isolated[Result](limit_s: float, function: Callable[..., Result], *arguments: Any) -> Result:
    """By the time this returns or raises, the process has ended, and so have those that it still had running."""
    context = multiprocessing.get_context("spawn")  # CUDA does not work in a fork.
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(sender, function, *arguments))
    process.start()
    sender.close()
    try:
        if not wait([receiver, process.sentinel], limit_s):
            raise FailedError(f"it had not finished after {limit_s:g} s")
        with suppress(EOFError):
            if receiver.poll():
                answer = receiver.recv()
                if isinstance(answer, FailedError):
                    raise answer
                return answer
        process.join()
        raise FailedError(f"its process ended with status {process.exitcode}")
    finally:
        if process.is_alive():
            for started in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    started.kill()
            process.kill()
        process.join()
        receiver.close()


def _answer(sender: Connection, function: Callable[..., Any], *arguments: Any) -> None:
    try:
        answer = function(*arguments)
    except Exception as error:  # Its text is sent, since many of torch's errors cannot be pickled.
        answer = FailedError(f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}")
    sender.send(answer)
