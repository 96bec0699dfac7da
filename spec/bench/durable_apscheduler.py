"""APScheduler with its SQLAlchemy job store on SQLite, as a contestant. It has its own defaults."""
import sys
import threading
import time

from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

JOBS = 1000
numbers = []
drained = threading.Event()


def nothing(n):
    numbers.append(n)
    if len(numbers) == JOBS:
        drained.set()


store = SQLAlchemyJobStore(url="sqlite:///" + sys.argv[2])
scheduler = BackgroundScheduler(jobstores={"default": store}, timezone="UTC")
scheduler.start(paused=True)

start = time.perf_counter()
for i in range(1, JOBS + 1):
    scheduler.add_job(nothing, kwargs={"n": i}, misfire_grace_time=None)
print(f"enqueued_per_s={JOBS / (time.perf_counter() - start):.3f}")

start = time.perf_counter()
scheduler.resume()
drained.wait()
while scheduler.get_jobs():
    time.sleep(0.001)
print(f"drained_per_s={JOBS / (time.perf_counter() - start):.3f}")
scheduler.shutdown()
assert sorted(numbers) == list(range(1, JOBS + 1))
