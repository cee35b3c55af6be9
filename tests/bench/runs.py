"""Runs, with a maker that does next to nothing, so that what is timed is Sayso."""

import json
import statistics
import time
from itertools import product

import psutil

from tests.bench.gates import first_sight, ms, timed
from tests.support import graphs, services
from tests.support.repositories import Repository, write_runner
from tests.support.site import Person, agent


def add_project(site, name, files, maker):
    repository = Repository(site.root / name, files)
    runner = write_runner(site.root / f"{name}.sh", maker)
    site.sayso("project", "add", name, repository.path, "--runner", runner)


def submit(bot, project):
    source = json.dumps({"title": "Do it", "goal": "Do it.", "checks": [{"run": "true"}]})
    body = {"project": project, "filename": "task.yaml", "source": source}
    return bot.post("/runs", json=body).raise_for_status().json()["id"]


def attempt(site):
    for size in (10, 5000):
        files = {f"src/{n % 50}/{n}.py": f"VALUE = {n}\n" * 100 for n in range(size)}
        add_project(site, f"files{size}", files, "date +%N > new.txt")
    add_project(site, "large", {"a": ""}, "{ date +%N; seq 19999; } > new.txt")
    with site.serve() as web, agent(web.url, site.token) as bot:

        def run(project):
            done = bot.get(f"/runs/{submit(bot, project)}?wait=120").json()
            assert done["gates"][0]["action"]["kind"] == "push"
            return done

        for size in (10, 5000):
            seconds = statistics.median(run(f"files{size}")["observed"]["time"] for _ in range(5))
            yield f"a first attempt with its baseline, {size:,} files", ms(seconds)
        person = Person(web.url, "ana")
        times = [first_sight(person, run("large")["gates"][0]["url"]) for _ in range(5)]
        yield "the gate page of a 20,000-line diff", ms(statistics.median(times))


def stop(site):
    add_project(site, "slow", {"a": ""}, "exec sleep 654")

    def sleepers():
        return [
            p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "654"]
        ]

    with site.serve() as web, agent(web.url, site.token) as bot:
        person, times = Person(web.url, "ana"), []
        for number in range(10):
            run = submit(bot, "slow")
            services.eventually(sleepers)
            time.sleep(number / 20)
            began = time.perf_counter()
            person.post(f"/runs/{run}/stop/")
            services.eventually(lambda: not sleepers())
            times.append(time.perf_counter() - began)
        yield "a stop, to the agent being dead (worst of 10)", ms(max(times))


def graph(site):
    """From the plan's approval to the push gate. Each shape is the worst case of something: a fan
    for the join and the scheduler, and a chain for the work that each node builds on."""
    repository = Repository(site.root / "shop")
    runner = write_runner(site.root / "runner.sh", *graphs.scripts({}))
    site.sayso("project", "add", "shop", repository.path, "--runner", runner)
    with site.serve() as web, agent(web.url, site.token) as bot:
        person = Person(web.url, "ana")
        for shape, size in product(("fan", "chain"), (20, 200)):
            nodes = {f"n{n}": graphs.writer(f"n{n}") for n in range(size)}
            for n in range(1, size) if shape == "chain" else ():
                nodes[f"n{n}"]["needs"] = {f"n{n - 1}": f"n{n - 1}.txt"}
            source = {"title": "T", "goal": "G", "checks": [{"run": "true"}], "nodes": nodes}
            source["limits"] = {"workers": size + 1}
            run = bot.post(
                "/runs", json={"filename": "g.json", "source": json.dumps(source)}
            ).json()
            began = time.perf_counter()
            person.decide(run["gates"][0])
            while not (waiting := bot.get("/gates?state=pending").json()):
                time.sleep(0.2)
            seconds = time.perf_counter() - began
            assert waiting[0]["action"]["kind"] == "push"
            person.decide(waiting[0], "reject", reason="Only timing it")
            yield f"a {shape} of {size} trivial nodes, for each node", ms(seconds / size)
        yield (
            "the run page of 200 nodes",
            ms(timed(lambda: person.http.get(run["url"]).raise_for_status())),
        )
