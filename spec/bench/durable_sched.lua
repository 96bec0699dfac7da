-- The durable workloads. durable.lua runs this with the work, a database, a shell command that
-- gives it SQL, and a second database. durable_sql.c repeats the number of jobs.
local common = require "spec.bench.common"

local JOBS <const>, ENQUEUES <const>, FUTURE_JOBS <const>, PINGS <const> = 100000, 3000, 10000000, 100
local PRIORITIES <const>, CUSTOMERS <const>, HOT_JOBS <const> = 10, 10000, 1000000
local where, client, spare = arg[2], arg[3], arg[4]

local function enqueue_rate(queue)
  local start = sched.now()
  for i = 1, ENQUEUES do queue:after("24h", "nothing", { n = i }) end
  return ENQUEUES / (sched.now() - start)
end

-- From the first claim until the last completion is on disk. `options` gives each job's.
local function drain_rate(address, options)
  local pool = sched.new { workers = common.WORKERS }
  local queue, sum, count = pool.queue(address), 0, 0
  queue:batch(function()
    for i = 1, JOBS do queue:submit("nothing", { n = i }, options and options(i)) end
  end)
  queue:handle("nothing", function(data)
    if not data.n then return end
    sum, count = sum + data.n, count + 1
    if count == JOBS then pool.shutdown() end
  end)
  local start = sched.now()
  pool.run()
  local seconds, stats = sched.now() - start, queue:stats()
  assert(sum == common.series(1, JOBS), "jobs were lost or repeated")
  assert(stats.running + stats.dead == 0, "jobs were left")
  return JOBS / seconds
end

local function fill(count, columns, values)
  local pipe = assert(io.popen(client, "w"))
  pipe:write(([[WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
    INSERT INTO sched_jobs (handler, %s) SELECT 'nothing', %s FROM numbers;%s]])
    :format(count, columns, values, where:find "^postgres" and "VACUUM; CHECKPOINT;" or ""))
  assert(pipe:close())
end

local function by_customer(i) return { serial = "customer:" .. i % CUSTOMERS } end

local function compare_with_empty(options)
  local full, empty = {}, {}
  for i = 1, 3 do full[i], empty[i] = drain_rate(where, options), drain_rate(spare, options) end
  table.sort(full)
  table.sort(empty)
  return { drained_per_s = full[2], share_of_empty = full[2] / empty[2] }
end

local workloads = {}

function workloads.durable()
  local drained = drain_rate(where)
  return { drained_per_s = drained, enqueued_per_s = enqueue_rate(sched.queue(where)) }
end

function workloads.priority()
  return { drained_per_s = drain_rate(where, function(i) return { priority = i % PRIORITIES } end) }
end

function workloads.serial() return { drained_per_s = drain_rate(where, by_customer) } end

-- One value has a million jobs that are due before all the others, and they are run meanwhile.
function workloads.hot_serial()
  sched.queue(where)
  fill(HOT_JOBS, "data, serial", "'{}', 'hot'")
  return compare_with_empty(by_customer)
end

-- The future jobs have the same handler, so they share its part of the index.
function workloads.backlog()
  local queue = sched.queue(where)
  fill(FUTURE_JOBS, "data, due", ([['{"n":' || n || '}', %d + n]]):format((os.time() + 86400) * 1000000))
  local start = sched.now()
  assert(queue:stats().pending == FUTURE_JOBS)
  local counted = sched.now() - start
  local figures = compare_with_empty()
  figures.count_s, figures.enqueued_per_s = counted, enqueue_rate(queue)
  return figures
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
