-- The durable workloads. durable.lua runs this with the work, a database, a shell command that
-- gives it SQL, and a second database. durable_sql.c repeats the number of jobs.
local common = require "spec.bench.common"

local JOBS <const>, ENQUEUES <const>, FUTURE_JOBS <const>, PINGS <const> = 100000, 3000, 10000000, 100
local where, client, spare = arg[2], arg[3], arg[4]

local function enqueue_rate(queue)
  local start = sched.now()
  for i = 1, ENQUEUES do queue:after("24h", "nothing", { n = i }) end
  return ENQUEUES / (sched.now() - start)
end

-- From the first claim until the last completion is on disk.
local function drain_rate(address)
  local pool, tally = sched.new { workers = common.WORKERS }, sched.shared(address)
  local queue = pool.queue(address)
  local waiting = queue:stats().pending
  queue:batch(function()
    for i = 1, JOBS do queue:submit("nothing", { n = i }) end
  end)
  local SAMPLE = common.SAMPLE
  tally:set("sum", 0)
  queue:handle("nothing", function(data)
    if data.n % SAMPLE == 0 then tally:incr("sum", data.n) end
    if data.n == JOBS then pool.shutdown() end
  end)
  local start = sched.now()
  pool.run()
  local seconds, stats = sched.now() - start, queue:stats()
  assert(tally:get "sum" == common.series(SAMPLE, JOBS), "jobs were lost or repeated")
  assert(stats.pending == waiting and stats.running + stats.dead == 0, "jobs were left")
  return JOBS / seconds
end

local workloads = {}

function workloads.durable()
  local drained = drain_rate(where)
  return { drained_per_s = drained, enqueued_per_s = enqueue_rate(sched.queue(where)) }
end

-- The future jobs have the same handler, so they share its part of the index.
function workloads.backlog()
  local queue = sched.queue(where)
  local pipe = assert(io.popen(client, "w"))
  pipe:write(([[WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
    INSERT INTO sched_jobs (handler, data, due) SELECT 'nothing', '{"n":' || n || '}', %d + n FROM numbers;%s]])
    :format(FUTURE_JOBS, (os.time() + 86400) * 1000000, where:find "^postgres" and "VACUUM; CHECKPOINT;" or ""))
  assert(pipe:close())
  local start = sched.now()
  assert(queue:stats().pending == FUTURE_JOBS)
  local counted, full, empty = sched.now() - start, {}, {}
  for i = 1, 3 do full[i], empty[i] = drain_rate(where), drain_rate(spare) end
  table.sort(full)
  table.sort(empty)
  return {
    drained_per_s = full[2], enqueued_per_s = enqueue_rate(queue), count_s = counted,
    share_of_empty = full[2] / empty[2],
  }
end

function workloads.ping()
  local queue = sched.queue(where)
  for _ = 1, PINGS do
    sched.sleep(0.01 + math.random() / 50)
    queue:submit("ping", sched.time())
  end
  return {}
end

-- From just before another process enqueues until the handler starts.
function workloads.wake()
  local queue, delays = sched.queue(where), {}
  queue:handle("ping", function(sent)
    delays[#delays + 1] = (sched.time() - sent) * 1e3
    if #delays == PINGS then sched.shutdown() end
  end)
  local _ <close> = assert(io.popen(("%s %s ping '%s'"):format(arg[-1], arg[0], where)))
  sched.run()
  table.sort(delays)
  return { p50_ms = delays[PINGS // 2], max_ms = delays[PINGS] }
end

common.main(workloads)
