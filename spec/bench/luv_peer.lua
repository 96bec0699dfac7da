-- luv's timers, in one Lua state, as a contestant: lua5.4 spec/bench/luv_peer.lua WORKLOAD
local common = require "spec.bench.common"
local uv = require "luv"

local SAMPLE <const> = common.SAMPLE
local DELAYS <const> = common.DELAYS

local tally = 0
local workloads = {}

local function now() return uv.hrtime() / 1e9 end

-- libuv counts whole milliseconds.
local function delays_ms(low, high)
  local delays = common.delays(low, high)
  for i, seconds in ipairs(delays) do delays[i] = math.floor(seconds * 1000 + 0.5) end
  return delays
end

-- Making and closing handles is most of luv's cost. To show it at its best, `churn` reuses them
-- and the one-shots are closed only after the clock has stopped.
local function one_shot(ms, i, timer)
  timer = timer or uv.new_timer()
  timer:start(ms, 0, function()
    if i % SAMPLE == 0 then tally = tally + i end
  end)
  return timer
end

local function check_pending_and_stop(count)
  uv.walk(function(timer)
    if timer:is_active() then count = count - 1 end
    if not timer:is_closing() then timer:close() end
  end)
  uv.run()
  assert(count == 0, "tasks were lost")
end

function workloads.churn()
  local pending, total, poll_every = common.CHURN_PENDING, common.CHURN_PAIRS, common.POLL_EVERY
  local delays, ring = delays_ms(60, 120), {}
  for i = 1, pending do ring[i] = one_shot(delays[i % DELAYS + 1], i) end
  uv.run("nowait")

  local start = now()
  for i = pending + 1, pending + total do
    local oldest = ring[(i - 1) % pending + 1]
    oldest:stop()
    one_shot(delays[i % DELAYS + 1], i, oldest)
    if i % poll_every == 0 then uv.run("nowait") end
  end
  local seconds = now() - start
  check_pending_and_stop(pending)
  return { million_per_s = total / seconds / 1e6 }
end

function workloads.burst()
  local count, poll_every, delays = common.ONE_SHOTS, common.POLL_EVERY, delays_ms(0, 0.01)
  local start = now()
  for i = 1, count do
    one_shot(delays[i % DELAYS + 1], i)
    if i % poll_every == 0 then uv.run("nowait") end -- a small heap more than doubles the rate
  end
  uv.run()
  local seconds = now() - start
  assert(tally == common.series(SAMPLE, count), "tasks were lost")
  check_pending_and_stop(0)
  return { million_per_s = count / seconds / 1e6 }
end

-- The shortest period is 1 ms, which asks for ten million runs a second: still saturation.
function workloads.periodic()
  local count, times = common.PERIODIC_TASKS, common.PERIODIC_RUNS
  local start = now()
  for i = 1, count do
    local timer, runs = uv.new_timer(), 0
    timer:start(1, 1, function()
      runs = runs + 1
      if runs == times then
        tally = tally + i
        timer:close()
      end
    end)
  end
  uv.run()
  local seconds = now() - start
  assert(tally == common.series(1, count), "runs were lost")
  return { million_per_s = count * times / seconds / 1e6 }
end

function workloads.poll()
  local function every(seconds, callback)
    local milliseconds = math.floor(seconds * 1000)
    uv.update_time()
    uv.new_timer():start(milliseconds, milliseconds, callback)
  end
  return common.polling(now, every, function() uv.run("nowait") end)
end

-- A repeating timer drifts, so this one is set again for each deadline of a fixed grid.
function workloads.late()
  local timer, starts, first_due = uv.new_timer(), {}, now() + 0.05
  local function next_due() return first_due + #starts * 0.001 end
  local function tick()
    local time = now()
    if time >= next_due() then starts[#starts + 1] = time end
    if #starts == common.LATE_RUNS then return timer:close() end
    uv.update_time()
    timer:start(math.max(0, math.ceil((next_due() - now()) * 1000)), 0, tick)
  end

  tick()
  local cpu, start = os.clock(), now()
  uv.run()
  return common.lateness(starts, first_due, (os.clock() - cpu) / (now() - start))
end

function workloads.memory()
  local count, delays = common.ONE_SHOTS, delays_ms(60, 120)
  local before = common.resident_bytes()
  for i = 1, count do one_shot(delays[i % DELAYS + 1], i) end
  local bytes = common.resident_bytes() - before
  check_pending_and_stop(count)
  return { bytes_per_task = bytes / count }
end

function workloads.idle()
  for i = 1, common.IDLE_TASKS do one_shot(3600 * 1000, i) end
  local alarm = uv.new_timer()
  local wakeups = common.wakeups(function(seconds)
    alarm:start(math.floor(seconds * 1000), 0, uv.stop)
    uv.run()
  end)
  check_pending_and_stop(common.IDLE_TASKS)
  return { wakeups = wakeups }
end

common.main(workloads)
