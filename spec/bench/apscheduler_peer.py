"""APScheduler's cron trigger as a contestant. cron_next.c does the same work."""
import time
from datetime import datetime, timezone

from apscheduler.triggers.cron import CronTrigger

STEPS, PASSES, START = 500, 5, 1767225600
LATER = datetime(3000, 1, 1, tzinfo=timezone.utc)  # "now": each step counts from the last
WALKS = {
    "*/5 * * * *": 1767375600,
    "30 4 * * *": 1810369800,
    "0 9-17 * * mon-fri": 1773939600,
    "0 12 1,8,15,22 * *": 2095084800,
}


def walk(trigger):
    fired = datetime.fromtimestamp(START, trigger.timezone)
    for _ in range(STEPS):
        fired = trigger.get_next_fire_time(fired, LATER)
    return fired.timestamp()


ends = {CronTrigger.from_crontab(text, "America/New_York"): end for text, end in WALKS.items()}
start = time.perf_counter()
for _ in range(PASSES):
    for trigger, end in ends.items():
        assert walk(trigger) == end, trigger
seconds = time.perf_counter() - start
print(f"thousand_per_s={PASSES * len(WALKS) * STEPS / seconds / 1e3:.3f}")
