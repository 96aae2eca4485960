"""kazoo's locks and election, driven by the requests that remote.go describes."""

import os
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from kazoo.client import KazooClient
from kazoo.exceptions import LockTimeout

sessions = {}
output = threading.Lock()


class Actor:
    def __init__(self):
        self.thread = ThreadPoolExecutor(1)

    def connect(self, servers, timeout_ms):
        self.client = KazooClient(servers, timeout=int(timeout_ms) / 1000)
        self.client.start(timeout=int(timeout_ms) / 1000)
        session = str(self.client.client_id[0])
        sessions[session] = self.client
        return [session]

    def disconnect(self):
        self.client.stop()
        self.client.close()

    def open(self, session, recipe, path, identifier, _limit):
        self.client, self.recipe = sessions[session], recipe
        self.lock = getattr(self.client, recipe)(path, identifier)

    def acquire(self):
        if self.recipe == "Election":
            self.lead()
        elif self.recipe == "ReadLock":
            self.read()
        else:
            self.lock.acquire()

    def lead(self):
        leading, self.resign = threading.Event(), threading.Event()
        self.term = threading.Thread(target=self.lock.run, args=[lambda: (leading.set(), self.resign.wait())])
        self.term.start()
        leading.wait()

    def read(self):
        # A reader in kazoo 2.8.0 also waits for writers behind it, who wait for it.
        while True:
            try:
                if self.lock.acquire(timeout=0.1):
                    return
            except LockTimeout:
                pass

    def release(self):
        if self.recipe == "Election":
            self.resign.set()
            self.term.join()
        else:
            self.lock.release()

    def increment(self, path):
        self.client.set(path, b"%d" % (int(self.client.get(path)[0]) + 1))

    def ids(self):
        return self.lock.contenders()

    def leader(self):
        return self.ids()[:1]


def serve(actor, name, command, *args):
    try:
        reply = ["ok", *(getattr(actor, command)(*args) or [])]
    except Exception as e:
        reply = ["error", repr(e)]
    with output:
        print("\t".join([name, *reply]))


actors = defaultdict(Actor)
for line in sys.stdin:
    fields = line.rstrip("\n").split("\t")
    actors[fields[0]].thread.submit(serve, actors[fields[0]], *fields)
os._exit(0)
