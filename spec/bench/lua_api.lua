-- The Lua API as a contestant: build/sched spec/bench/lua_api.lua WORKLOAD
local common = require "spec.bench.common"
local sched = require "sched"

local SAMPLE <const> = common.SAMPLE
local DELAYS <const> = common.DELAYS

sched.configure { workers = common.WORKERS }
local tally = sched.shared("tally")
local workloads = {}

local function one_shot(delay, i)
  return sched.after(delay, function()
    if i % SAMPLE == 0 then tally:incr("sum", i) end
  end)
end

-- Seconds from the first call of `schedule` until every task has run.
local function timed(schedule)
  collectgarbage()
  local start = sched.now()
  schedule()
  assert(sched.run(), "a task failed")
  return sched.now() - start
end

local function check_pending_and_stop(count)
  assert(sched.stats().pending == count, "tasks were lost")
  sched.shutdown_now()
end

function workloads.churn()
  local pending, total, poll_every = common.CHURN_PENDING, common.CHURN_PAIRS, common.POLL_EVERY
  local delays, ring = common.delays(60, 120), {}
  for i = 1, pending do ring[i] = one_shot(delays[i % DELAYS + 1], i) end
  sched.poll()

  local start = sched.now()
  for i = pending + 1, pending + total do
    local oldest = (i - 1) % pending + 1
    if not ring[oldest]:cancel() then error("a cancel failed") end
    ring[oldest] = one_shot(delays[i % DELAYS + 1], i)
    if i % poll_every == 0 then sched.poll() end
  end
  local seconds = sched.now() - start
  check_pending_and_stop(pending)
  return { million_per_s = total / seconds / 1e6 }
end

function workloads.burst()
  local count, delays = common.ONE_SHOTS, common.delays(0, 0.01)
  local seconds = timed(function()
    for i = 1, count do one_shot(delays[i % DELAYS + 1], i) end
  end)
  assert(tally:get("sum") == common.series(SAMPLE, count), "tasks were lost")
  assert(sched.stats().completed == count, "tasks were lost")
  return { million_per_s = count / seconds / 1e6 }
end

function workloads.periodic()
  local count, times = common.PERIODIC_TASKS, common.PERIODIC_RUNS
  local seconds = timed(function()
    for i = 1, count do
      local runs = 0
      sched.every_rate(100e-6, function()
        runs = runs + 1
        if runs == times then tally:incr("sum", i) end
      end, { times = times })
    end
  end)
  assert(tally:get("sum") == common.series(1, count), "runs were lost")
  return { million_per_s = count * times / seconds / 1e6 }
end

function workloads.late()
  local starts = {}
  local task = sched.every_rate(0.05, 0.001, function()
    starts[#starts + 1] = sched.now()
  end, { times = common.LATE_RUNS })
  local first_due = task:info().due
  local cpu, start = os.clock(), sched.now()
  assert(sched.run(), "the task failed")
  return common.lateness(starts, first_due, (os.clock() - cpu) / (sched.now() - start))
end

function workloads.precise()
  sched.configure { precise = true }
  return workloads.late()
end

function workloads.memory()
  local count, delays = common.ONE_SHOTS, common.delays(60, 120)
  local before = common.resident_bytes()
  for i = 1, count do one_shot(delays[i % DELAYS + 1], i) end
  sched.sleep(common.SETTLE_SECONDS)
  local bytes = common.resident_bytes() - before
  check_pending_and_stop(count)
  return { bytes_per_task = bytes / count }
end

function workloads.idle()
  for i = 1, common.IDLE_TASKS do one_shot(3600, i) end
  local wakeups = common.wakeups(sched.sleep)
  check_pending_and_stop(common.IDLE_TASKS)
  return { wakeups = wakeups }
end

function workloads.poll()
  local figures = common.polling(sched.now, sched.every_rate, sched.poll)
  sched.shutdown_now()
  return figures
end

local function compute(options)
  local fibonacci, n, tasks = common.fibonacci, common.FIBONACCI_OF, {}
  local seconds = timed(function()
    for i = 1, common.COMPUTE_JOBS do
      tasks[i] = sched.submit(function() return fibonacci(n) + i end, options)
    end
  end)
  for i, task in ipairs(tasks) do assert(task:get() == common.FIBONACCI_IS + i, "wrong result") end
  return { jobs_per_s = #tasks / seconds }
end

function workloads.compute() return compute {} end
function workloads.compute_timeout() return compute { timeout = "1m" } end

local function integers(count)
  local list = {}
  for i = 1, count do list[i] = i end
  return list
end

-- What it costs every job to read one entry of a large constant table.
function workloads.const()
  local count = 100000
  local entries = sched.const(integers(count))
  local function without_table()
    for i = 1, count do one_shot(0, i) end
  end
  local function with_table()
    for i = 1, count do
      sched.after(0, function()
        local entry = entries[i]
        if entry % SAMPLE == 0 then tally:incr("sum", entry) end
      end)
    end
  end

  timed(without_table) -- starts the workers
  local without, with = timed(without_table), timed(with_table)
  assert(tally:get("sum") == 3 * common.series(SAMPLE, count), "tasks were lost")
  return { without_ms = without * 1e3, with_ms = with * 1e3, ratio = with / without }
end

-- Seconds to group, move and write back `size` jobs that change one variable.
local function shared_state(size)
  local sum = 0
  local seconds = timed(function()
    for i = 1, size do
      sched.submit(function()
        if sched.worker() then sum = sum + i end
      end)
    end
  end)
  assert(sum == common.series(1, size), "jobs were lost, or stayed home")
  return seconds
end

-- Seconds to move one job that reads a table of `size` entries.
local function large_table(size)
  local entries, task = integers(size), nil
  local seconds = timed(function()
    task = sched.submit(function() return sched.worker() and entries[size] end)
  end)
  assert(task:get() == size, "the job stayed home")
  return seconds
end

-- Placement should be linear: a captured value costs the same at ten times the size.
function workloads.capture()
  local size, figures = 10000, {}
  for name, measure in pairs { group = shared_state, table = large_table } do
    measure(size) -- starts the workers
    local small = 0
    for _ = 1, 10 do small = small + measure(size) end
    local large = measure(10 * size)
    figures[name .. "_small_ns"] = small / (10 * size) * 1e9
    figures[name .. "_large_ns"] = large / (10 * size) * 1e9
    figures[name .. "_ratio"] = large / small
  end
  return figures
end

function workloads.exec()
  local start = sched.now()
  for _ = 1, common.EXEC_CALLS do assert(sched.exec({ "true" }).ok) end
  return { calls_per_s = common.EXEC_CALLS / (sched.now() - start) }
end

-- Starting a program must cost no more from a large process.
function workloads.exec_loaded()
  for i = 1, common.ONE_SHOTS do one_shot(3600, i) end
  collectgarbage()
  local figures = workloads.exec()
  check_pending_and_stop(common.ONE_SHOTS)
  return figures
end

function workloads.exec_many()
  local count = 500
  local seconds = timed(function()
    for _ = 1, count do
      sched.submit(function() assert(sched.exec({ "sleep", 1 }).ok) end)
    end
  end)
  assert(sched.stats().completed == count, "tasks were lost")
  return { seconds = seconds }
end

-- Loading the module and the zones counts too.
function workloads.cron_load()
  local count, zones = 100000, { "America/New_York", "Europe/Berlin", "Asia/Tokyo", "UTC" }
  local start = sched.now()
  for i = 1, count do
    local expression = ("%d %d %d * *"):format(i % 60, i // 60 % 24, i % 28 + 1)
    sched.cron(expression, function() return i end, { tz = zones[i % #zones + 1] })
  end
  local seconds = sched.now() - start
  check_pending_and_stop(count)
  return { seconds = seconds }
end

function workloads.startup()
  local runs = 300
  local loop = "for _ in $(seq %d); do build/sched -e 'sched.submit(function() end)' || exit; done"
  local start = sched.now()
  assert(os.execute(loop:format(runs)))
  return { ms = (sched.now() - start) / runs * 1e3 }
end

common.main(workloads)
