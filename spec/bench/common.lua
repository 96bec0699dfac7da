-- The rules of the workloads, and the measuring that the Lua contestants share.
-- c_api.c and Peers.java repeat the sizes and the delays; change all three together.
--
-- Every task captures its own integer. To prove the work without timing a contended counter,
-- one one-shot in SAMPLE adds its integer to a tally, and a periodic task does on its last run.
local common = {
  WORKERS = 2,
  SAMPLE = 1000,
  CHURN_PENDING = 100000,
  CHURN_PAIRS = 2000000,
  POLL_EVERY = 1000,
  ONE_SHOTS = 1000000,
  PERIODIC_TASKS = 10000,
  -- A saturated pool falls ever further behind, so a timer could not stop it on time.
  PERIODIC_RUNS = 400,
  LATE_RUNS = 3000,
  IDLE_TASKS = 10000,
  IDLE_SECONDS = 5,
  SETTLE_SECONDS = 0.3,
  COMPUTE_JOBS = 8,
  FIBONACCI_OF = 32,
  FIBONACCI_IS = 2178309,
  EXEC_CALLS = 2000,
  DELAYS = 65536,
}

-- Pseudo-random delays, drawn before the clock starts. Task i takes entry i % DELAYS + 1.
function common.delays(low, high)
  local delays, state = {}, 1
  for i = 1, common.DELAYS do
    state = (state * 1664525 + 1013904223) & 0xffffffff
    delays[i] = low + (high - low) * state / 2 ^ 32
  end
  return delays
end

-- step + 2 * step + ... + last
function common.series(step, last)
  return (step + last) * (last // step) // 2
end

local function fibonacci(n)
  return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end
common.fibonacci = fibonacci

local function status_field(directory, name)
  local file <close> = assert(io.open(directory .. "/status"))
  return tonumber(file:read("a"):match("\n" .. name .. ":%s*(%d+)"))
end

function common.resident_bytes()
  collectgarbage()
  collectgarbage()
  return status_field("/proc/self", "VmRSS") * 1024
end

-- How often any thread wakes in the middle of a longer `sleep(seconds)`, counted from outside.
function common.wakeups(sleep)
  local count = "awk '/^voluntary_ctxt/ { n += $2 } END { print n }' /proc/$PPID/task/*/status"
  local steps = ("sleep %g; %s; sleep %g; %s")
    :format(common.SETTLE_SECONDS, count, common.IDLE_SECONDS, count)
  local counter <close> = assert(io.popen(steps))
  sleep(common.IDLE_SECONDS + 3 * common.SETTLE_SECONDS)
  local before, after = counter:read("n", "n")
  return after - before
end

-- The figures of `late`, from the start times of a 1 ms task and its first deadline.
function common.lateness(starts, first_due, cpu_share)
  assert(#starts == common.LATE_RUNS, "runs were lost")
  local micros = {}
  for run, start in ipairs(starts) do
    micros[run] = (start - first_due) * 1e6 - (run - 1) * 1000
  end
  table.sort(micros)
  assert(micros[1] > -1, "a run started early")
  return {
    p50_us = micros[#micros // 2 + 1],
    p99_us = micros[#micros * 99 // 100 + 1],
    cpu_percent = cpu_share * 100,
  }
end

-- The figures of `poll`, for a loop that drives timers as a game does. `every(seconds, fn)` starts
-- a timer, and only the time inside `poll()` counts.
function common.polling(now, every, poll)
  local period, frames, empty_polls, moved, runs = 0.02, 50, 200000, {}, 0
  every(3600, function() runs = -1 end)
  local start = now()
  for _ = 1, empty_polls do poll() end
  local empty = (now() - start) / empty_polls

  for i = 1, common.PERIODIC_TASKS do
    moved[i] = 0
    every(period, function() moved[i], runs = moved[i] + 1, runs + 1 end)
  end
  local seconds, warm_runs = 0, 0
  for frame = -2, frames do
    local next_frame = now() + period * 1.1
    while now() < next_frame do end -- luacheck: ignore 563
    start = now()
    poll()
    if frame > 0 then seconds = seconds + now() - start else warm_runs = runs end
  end
  for _, count in ipairs(moved) do assert(count >= frames, "runs were lost") end
  return { empty_ns = empty * 1e9, million_per_s = (runs - warm_runs) / seconds / 1e6 }
end

-- Calls `round` for that many seconds, and returns how much a second it says that it did.
function common.rate(now, round, seconds)
  local start, done = now(), 0
  repeat done = done + round() until now() - start >= seconds
  return done / (now() - start)
end

function common.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

-- Runs the workload named on the command line and prints the figures that it returns.
function common.main(workloads)
  local workload = workloads[arg[1]]
  if not workload then
    local names = table.concat(common.sorted_keys(workloads), "|")
    io.stderr:write(("usage: %s %s\n"):format(arg[0], names))
    os.exit(2)
  end
  local figures = workload()
  for _, key in ipairs(common.sorted_keys(figures)) do
    print(("%s=%.3f"):format(key, figures[key]))
  end
end

return common
