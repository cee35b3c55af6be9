"""Gates over HTTP. The clients are bare sockets, since they share two cores with the server."""

import asyncio
import itertools
import json
import resource
import statistics
import subprocess
import time
from collections import defaultdict
from urllib.parse import urlencode, urlsplit

import psutil

from tests.support.site import Person

_numbers = itertools.count()


def ms(seconds):
    return f"{seconds * 1000:,.1f} ms"


def timed(call, times=15):
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        call()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


def first_sight(person, address):
    """The server remembers what it has verified or parsed, so a second look would be quicker."""
    return timed(lambda: person.http.get(address).raise_for_status(), times=1)


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def megabytes(process):
    return f"{sum(member.memory_info().rss for member in family(process)) / 1e6:.0f} MB"


class Link:
    """One kept-alive connection, which an agent and a signed-in person take turns on."""

    def __init__(self, site, web, person):
        self.port = urlsplit(web.url).port
        self.agents = [f"Authorization: Bearer {token}\r\n" for token in site.tokens]
        cookies = person.http.cookies
        self.person = (
            f"Cookie: sessionid={cookies['sessionid']}; csrftoken={cookies['csrftoken']}\r\n"
            f"X-CSRFToken: {cookies['csrftoken']}\r\n"
            "Content-Type: application/x-www-form-urlencoded\r\n"
        )
        self.reader = self.writer = None

    async def call(self, method, path, headers, body=""):
        if not self.writer:
            self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
        head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}"
        self.writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        answer = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        assert answer[9:12] in (b"200", b"201", b"302"), answer
        length = int(answer.partition(b"content-length:")[2].partition(b"\r")[0])
        return await self.reader.readexactly(length)

    async def ask(self):
        params = {"number": next(_numbers), "text": "x" * 1000}
        body = {"action": {"kind": "send", "target": "ops", "params": params}, "summary": "A note"}
        agent = self.agents[params["number"] % len(self.agents)]
        answer = await self.call("POST", "/api/v1/gates", agent, json.dumps(body))
        return json.loads(answer) | {"agent": agent}

    async def approve(self, gate):
        form = urlencode({"decision": "approve", "digest": gate["digest"], "reason": "Expected"})
        await self.call("POST", f"/gates/{gate['id']}/decide/", self.person, form)

    async def redeem(self, gate):
        body = json.dumps({"action": gate["action"]})
        await self.call("POST", f"/api/v1/gates/{gate['id']}/redeem", gate["agent"], body)

    async def wait(self, gate):
        answer = await self.call("GET", f"/api/v1/gates/{gate['id']}?wait=300", gate["agent"])
        assert json.loads(answer)["state"] == "approved"
        return time.perf_counter()


def linker(site, web):
    person = Person(web.url, "ana")
    return lambda: Link(site, web, person)


async def in_parallel(new_link, total, act):
    async def one(link):
        return [await act(link) for _ in range(total // 8)]

    return list(itertools.chain(*await asyncio.gather(*(one(new_link()) for _ in range(8)))))


async def cycle(link):
    gate = await link.ask()
    await link.approve(gate)
    await link.redeem(gate)


def start(site):
    yield "sayso --help", ms(timed(lambda: site.sayso("--help")))
    times = []
    for _ in range(5):
        began = time.perf_counter()
        with site.serve():
            times.append(time.perf_counter() - began)
    yield "sayso serve, to ready", ms(statistics.median(times))
    with site.serve() as web:
        time.sleep(5)
        yield "its memory", megabytes(web)


def cycles_a_second(new_link):
    asyncio.run(in_parallel(new_link, 24, cycle))
    return 400 / timed(lambda: asyncio.run(in_parallel(new_link, 400, cycle)), times=1)


async def wake_times(approver, waiters):
    times = []
    for gate, waiting in waiters:
        await asyncio.sleep(0.02)
        began = time.perf_counter()
        await approver.approve(gate)
        times.append(await waiting - began)
    return sorted(times)


async def wake(new_link):
    agent, approver, times = new_link(), new_link(), []
    for _ in range(100):
        gate = await agent.ask()
        times += await wake_times(approver, [(gate, asyncio.create_task(agent.wait(gate)))])
    return statistics.median(times)


def cycles(site):
    """Ours and each peer's in turn, five times over."""
    rounds = defaultdict(list)
    with site.serve(worker=False) as web:
        new_link = linker(site, web)
        for _ in range(5):
            rounds["Sayso"].append((cycles_a_second(new_link), asyncio.run(wake(new_link))))
            for name, command in site.peers.items():
                rounds[name].append(_peer(site, command))
    medians = {
        name: [*map(statistics.median, zip(*each, strict=True))] for name, each in rounds.items()
    }
    our_rate, our_wake = medians["Sayso"]
    for name, (rate, wait) in medians.items():
        yield (
            f"{name}: gate cycles a second, 8 at once",
            f"{rate:.0f} (ours {our_rate / rate:.2f}x)",
        )
        yield f"{name}: approval to going on", f"{ms(wait)} (ours {our_wake / wait:.2f}x)"


def _peer(site, command):
    """It gets an empty database of the kind that ours is."""
    name = f"peer_{next(_numbers)}"
    dsn = f"sqlite:///{site.root / name}.db"
    if site.postgres:
        site.postgres.run(f"CREATE DATABASE {name} OWNER sayso_owner")
        dsn = site.postgres.url("sayso_owner", name)

    def run(processes, concurrency):
        line = command.format(dsn=dsn, processes=processes, concurrency=concurrency)
        return json.loads(subprocess.check_output(line, shell=True).splitlines()[-1])

    return run(2, 8)["cycles_per_s"], run(1, 1)["wake_p50_ms"] / 1000


def crowd(site):
    async def measure(web, new_link):
        gates = await in_parallel(new_link, 2000, Link.ask)
        waiters = [(gate, asyncio.create_task(new_link().wait(gate))) for gate in gates]
        await asyncio.sleep(15)
        before = sum(sum(member.cpu_times()[:2]) for member in family(web))
        await asyncio.sleep(10)
        idle = (sum(sum(member.cpu_times()[:2]) for member in family(web)) - before) * 10
        times = await wake_times(new_link(), waiters[:300])
        assert not any(waiting.done() for _, waiting in waiters[300:])
        return f"{megabytes(web)}, idle CPU {idle:.1f}%, wake p99 {ms(times[296])}"

    resource.setrlimit(
        resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with site.serve() as web:
        yield "2,000 agents waiting", asyncio.run(measure(web, linker(site, web)))
