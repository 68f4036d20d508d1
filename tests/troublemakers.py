"""Estimators that misbehave, for tests to name by import path. They import no scikit-learn, so workers start fast."""

import os
import signal
import time
from pathlib import Path

import numpy as np


class Steady:
    """Least squares. With `log`, each fit adds its process id to that file."""

    def __init__(self, seconds=0.0, log=None, after=0):
        self.seconds, self.log, self.after = seconds, log, after

    def get_params(self, deep=True):
        return {"seconds": self.seconds, "log": self.log, "after": self.after}

    def fit(self, x, y):
        if self.log:
            with Path(self.log).open("a") as file:
                print(os.getpid(), file=file)
        if not self.after or len(Path(self.log).read_text().split()) > self.after:
            self.misbehave()
        self.weights_ = np.linalg.lstsq(x.astype(float), y, rcond=1e-6)[0]
        return self

    def predict(self, x):
        return x @ self.weights_

    def misbehave(self):
        time.sleep(self.seconds)


class Hang(Steady):
    def misbehave(self):
        time.sleep(600)


class Crash(Steady):
    def misbehave(self):
        os.abort()


class Killed(Steady):
    """Ends as Linux ends a process that has taken too much memory."""

    def misbehave(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Greedy(Steady):
    def misbehave(self):
        np.empty(2**60, np.uint8)


class Raises(Steady):
    def misbehave(self):
        print("noise on stdout")
        raise RuntimeError("not today")


class FailsOnce(Steady):
    def misbehave(self):
        if len(Path(self.log).read_text().split()) == 1:
            raise RuntimeError("bad luck")


class Unsaveable(Steady):
    def __getstate__(self):
        raise TypeError("it holds an open connection")


class Lengths:
    """An encoder: the length of each level."""

    def get_params(self, deep=True):
        return {}

    def fit(self, frame, y=None):
        self.misbehave()
        return self

    def transform(self, frame):
        return np.array([len(level) for level in frame.iloc[:, 0]])

    def misbehave(self):
        pass


class EndsProcess(Lengths):
    def misbehave(self):
        os._exit(3)


class GivesUp(Lengths):
    def misbehave(self):
        raise SystemExit("no licence")


class Stuck(Lengths):
    def misbehave(self):
        time.sleep(600)


class Chatty(Lengths):
    def misbehave(self):
        print("said in Python")
        os.write(1, b"said in C\n")


class BadTransform(Lengths):
    def transform(self, frame):
        raise KeyError("typo")
