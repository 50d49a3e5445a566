"""MPI programs as Nsight exports, from a small simulator: calls block until their partners have come. Times are in us."""

import collections
import itertools

from harness import execute

TRANSFER_US = 10
TABLES = """CREATE TABLE StringIds (id, value); CREATE TABLE MPI_RANKS (globalTid, rank);
CREATE TABLE META_DATA_EXPORT (name, value); CREATE TABLE NVTX_EVENTS (start, end, globalTid, text);
CREATE TABLE MPI_COMMUNICATORS (rank, commHandle, parentHandle, localRank, size, commUid);
CREATE TABLE MPI_OTHER_EVENTS (start, end, globalTid, textId);
CREATE TABLE MPI_START_WAIT_EVENTS (start, end, globalTid, textId, requestHandle);
CREATE TABLE MPI_P2P_EVENTS (start, end, globalTid, textId, commHandle, commUid, tag, remoteRank, size, requestHandle);
CREATE TABLE MPI_COLLECTIVES_EVENTS (start, end, globalTid, textId, commHandle, commUid, size);"""


class Rank:
    """A program is a generator that takes one of these, and yields from its blocking calls."""

    def __init__(self, rank, size, posts):
        self.rank, self.size, self.posts = rank, size, posts
        self.now, self.rows, self.requests = 1000.0, [], []
        self.counts = collections.Counter()

    def row(self, table, name, start, *cells):
        self.rows.append([table, name, start, self.now, cells])

    def compute(self, time_us):
        self.now += time_us

    def other(self, name, time_us):
        self.now += time_us
        self.row("OTHER", name, self.now - time_us)

    def post(self, channel):
        self.counts[channel] += 1
        self.posts[channel, self.counts[channel]].append(self.now)
        return channel, self.counts[channel]

    def until(self, keys, count):
        while any(len(self.posts[key]) < count for key in keys):
            yield
        return max([self.now] + [time for key in keys for time in self.posts[key]])

    def collective(self, name="MPI_Allreduce", transfer_us=TRANSFER_US):
        start = self.now
        self.now = (yield from self.until([self.post("all")], self.size)) + transfer_us
        self.row("COLLECTIVES", name, start, 1, 1, 8 * self.size)

    def start(self, name, peer, size=800):
        self.requests.append((self.post((self.rank, peer) if "send" in name else (peer, self.rank)), len(self.rows) + 1))
        self.now += 1
        self.row("P2P", name, self.now - 1, 1, 1, 0, peer, size, self.requests[-1][1])

    def wait_all(self):
        start, requests, self.requests = self.now, self.requests, []
        self.now = (yield from self.until([key for key, _ in requests], 2)) + TRANSFER_US
        for _, handle in requests:
            self.row("START_WAIT", "MPI_Waitall", start, handle)

    def poll(self, sleep_us):
        (key, handle), self.requests = self.requests[0], []
        ready = yield from self.until([key], 2)
        while True:
            self.now += 1
            self.row("START_WAIT", "MPI_Test", self.now - 1, handle)
            if self.now > ready:
                return
            self.now += sleep_us

    def block(self, name, peer, size=800):
        start = self.now
        key = self.post((self.rank, peer) if name == "MPI_Send" else (peer, self.rank))
        self.now = (self.now if name == "MPI_Send" else (yield from self.until([key], 2))) + TRANSFER_US
        self.row("P2P", name, start, 1, 1, 0, peer, size, None)

    def shift(self, size=80_000):
        """Round a ring, with a message so long that its send waits for the receiver."""
        start, target, source = self.now, (self.rank + 1) % self.size, (self.rank - 1) % self.size
        self.row("P2P", "MPI_Sendrecv", start, 1, 1, 0, target, size, None)
        self.now = (yield from self.until([self.post((self.rank, target)), self.post((source, self.rank))], 2)) + TRANSFER_US
        self.row("P2P", "MPI_Sendrecv", start, 1, 1, 0, source, size, None)

    def exchange(self, sends=1, size=800):
        """With both neighbours in a ring."""
        for side in 1, -1:
            for _ in range(sends):
                self.start("MPI_Irecv", (self.rank - side) % self.size)
        for side in 1, -1:
            for _ in range(sends):
                self.start("MPI_Isend", (self.rank + side) % self.size, size)
        yield from self.wait_all()

    def write(self, folder):
        thread, names = (500 + self.rank) << 24, {}
        script = f"""BEGIN; {TABLES} INSERT INTO MPI_RANKS VALUES ({thread}, {self.rank});
            INSERT INTO MPI_COMMUNICATORS VALUES ({self.rank}, 1, 0, {self.rank}, {self.size}, 1);"""
        for table, name, start, end, cells in self.rows:
            # Each rank's clock is 3 ms ahead of the last one's.
            times = round(1e3 * start) + 3_000_000 * self.rank, round(1e3 * end) + 3_000_000 * self.rank
            row = *times, thread, name if table == "NVTX" else names.setdefault(name, len(names)), *cells
            script += f"INSERT INTO {'MPI_' * (table != 'NVTX')}{table}_EVENTS VALUES {row};".replace("None", "NULL")
        script += "".join(f"INSERT INTO StringIds VALUES ({number}, '{name}');" for name, number in names.items())
        execute(folder / f"rank{self.rank}.sqlite", script + "COMMIT")


def simulate_mpi(folder, size, program, is_whole=True, change=lambda rank: None):
    """Writes the exports if there is a folder. Returns the time from the first barrier's end to the last one's start."""
    posts = collections.defaultdict(list)
    ranks = [Rank(rank, size, posts) for rank in range(size)]
    ends = []

    def whole(rank):
        if is_whole:
            rank.other("MPI_Init", 500)
        yield from rank.collective("MPI_Bcast")
        yield from rank.collective("MPI_Barrier")
        start = rank.now
        yield from program(rank)
        ends.append(rank.now - start)
        yield from rank.collective("MPI_Barrier")
        if is_whole:
            rank.other("MPI_Finalize", 100)

    for _ in itertools.zip_longest(*map(whole, ranks)):
        pass
    for rank in ranks if folder else ():
        folder.mkdir(parents=True, exist_ok=True)
        change(rank)
        rank.write(folder)
    return max(ends)


def stencil(work_us=lambda rank, step: 5000, steps=30, sends=1, size=lambda rank: 800):
    def program(rank):
        for step in range(steps):
            rank.compute(work_us(rank.rank, step))
            yield from rank.exchange(sends, size(rank.rank))
    return program
