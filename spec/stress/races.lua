-- Races every call on tasks, from the script and from jobs on workers: sched races.lua SECONDS
--
-- The run is many short rounds, because a lost wake-up shows only when nothing follows it. Every
-- other round has a new scheduler, and shuts it down in mid-race. The rest share the default one,
-- to show growth.
local seconds = assert(tonumber(arg[1]), "usage: sched races.lua SECONDS")

local DRIVERS, MAX_WORKERS, RECENT, PATIENCE = 3, 5, 12, 60
local MAX_DELAY = 0.002
local ROUNDING = 1e-6 -- of the clock, to a float

-- Failures on purpose are logged like any other, so the race runs in a process whose log is sifted.
if arg[2] ~= "race" then
  local function quote(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end
  local race = assert(io.popen(("timeout --foreground -s ABRT %d %s %s %s race 2>&1"):format(
    math.ceil(seconds) + 3 * PATIENCE, quote(arg[-1]), quote(arg[0]), seconds)))
  local expected, clean = false, true
  for line in race:lines() do
    if not line:find("^    ") then
      expected = line:find('^%S+ %a+: task "doomed"') or line:find('^%S+ warning: task %b"" was interrupted')
    end
    if not expected then
      clean = clean and not line:find("^%S+ error")
      print(line)
      io.stdout:flush()
    end
  end
  assert(race:close())
  assert(clean, "an error was logged")
  return
end

-- Keys are a word and a task's number. A round clears those that it used.
local facts = sched.shared("facts")
local FACTS = { "task", "kind", "from", "runs", "inside", "cancels", "excused" }

local function one_in(odds) return math.random(odds) == 1 end
local function some_delay() return one_in(2) and 0 or math.random() * MAX_DELAY end

-- Recorded, since an error could pass for the interrupt that a job expects.
local function check(condition, complaint, number)
  if not condition then facts:set("broken", ("task %s %s"):format(number, complaint)) end
end

-- ---- Jobs ----

local function begin_run(number)
  check(sched.now() >= facts:get("from" .. number) - ROUNDING, "started early", number)
  facts:incr("runs" .. number)
end

local function linger()
  if one_in(4) then sched.sleep(some_delay() / 4) end
  -- A wait that cannot yield runs other jobs on top of this one.
  if one_in(64) then coroutine.wrap(sched.sleep)(0) end
end

local function occupy(number, period)
  begin_run(number)
  check(facts:incr("inside" .. number) == 1, "overlapped itself", number)
  linger()
  if period then facts:incr("from" .. number, period) end
  facts:incr("inside" .. number, -1)
end

local function some_options(options)
  options.on = ({ "home", "worker" })[math.random(6)]
  if one_in(8) then options.jitter = some_delay() end
  if one_in(8) then options.timeout = 10 * PATIENCE end
  return options
end

local act

-- Each of these schedules task `number`. Only those that are "loose" may be started sooner.
local makers = {}

function makers.loose(pool, number, delay)
  return pool.after(delay, function()
    occupy(number)
    return number
  end, some_options {})
end

function makers.captures(pool, number, delay)
  local box = { number = number, runs = 0 }
  return pool.after(delay, function()
    occupy(number)
    box.runs = box.runs + 1
    return box.number * box.runs
  end, some_options {})
end

function makers.parent(pool, number, delay)
  return pool.after(delay, function()
    occupy(number)
    act(pool)
    return number
  end, some_options {})
end

function makers.waits(pool, number, delay)
  return pool.after(delay, function()
    occupy(number)
    local total = 0
    local accepted, child = pcall(pool.submit, function() total = total + number end)
    if accepted and child:wait() and child:state() == "done" then return total end
    return number
  end, some_options {})
end

function makers.loose_periodic(pool, number, delay)
  local every = one_in(2) and pool.every_rate or pool.every_delay
  return every(delay, 0.0001 + some_delay(), function() occupy(number) end,
    some_options { times = math.random(6) })
end

function makers.periodic(pool, number, delay)
  local period, runs = 0.0001 + some_delay(), 0
  return pool.every_rate(delay, period, function()
    occupy(number, period)
    runs = runs + 1
    check(runs == facts:get("runs" .. number), "lost a change to its capture", number)
  end, some_options { times = math.random(6) })
end

-- Ends only by its timeout or an interrupt.
function makers.doomed(pool, number, delay)
  local options, spins = some_options { name = "doomed" }, one_in(2)
  options.timeout = 0.0001 + some_delay() / 4
  return pool.after(delay, function()
    begin_run(number)
    -- ThreadSanitizer delivers a signal only inside a call such as reading the clock.
    while true do pcall(spins and sched.now or sched.sleep, 10 * PATIENCE) end
  end, options)
end

local KINDS = {
  "loose", "loose", "loose", "captures", "parent", "parent", "waits", "loose_periodic", "periodic",
  "doomed",
}

-- ---- The calls that race ----

local function schedule(pool)
  local number, kind, delay = facts:incr("count"), KINDS[math.random(#KINDS)], some_delay()
  facts:set("kind" .. number, kind)
  facts:set("from" .. number, sched.now() + delay)
  local accepted, task = pcall(makers[kind], pool, number, delay)
  if accepted then return facts:set("task" .. number, task) end
  check(pool.state() ~= "running", "was refused: " .. tostring(task), number)
end

local function allow_from(number, instant)
  facts:update("from" .. number, function(old) return math.min(old, instant) end)
end

local function steer(pool, number, task, kind)
  local choice, delay = math.random(kind:find("^loose") and 6 or 4), some_delay()
  if choice == 1 then
    -- An interrupt could part a parent from the record of what it did.
    if task:cancel(kind ~= "parent" and one_in(2)) then facts:incr("cancels" .. number) end
  elseif choice == 2 then
    task:pause()
    task:resume()
    if pool.state() ~= "running" then facts:set("excused" .. number, true) end
  elseif choice == 3 then
    check(task:info().state, "has no state", number)
  elseif choice == 4 then
    task:wait(delay / 4)
  elseif choice == 5 then
    allow_from(number, sched.now())
    task:trigger()
  else
    allow_from(number, sched.now() + delay)
    task:reschedule(delay)
  end
end

function act(pool)
  local choice = math.random(64)
  if choice <= 28 then
    schedule(pool)
  elseif choice <= 61 then
    local number = facts:incr("count", 0) - math.random(0, RECENT)
    local task = facts:get("task" .. number)
    if task then steer(pool, number, task, facts:get("kind" .. number)) end
  elseif choice == 62 then
    pool.configure {
      workers = math.random(0, MAX_WORKERS),
      keep_alive = one_in(2) and 0.0001 + some_delay() or math.huge,
    }
  elseif choice == 63 then
    pool.tasks()
  else
    pool.stats()
  end
end

local function shut_down(pool, ending)
  if ending == "shutdown_now" then pool.shutdown_now() else pool.shutdown() end
end

-- `ending` is nil, "shutdown" or "shutdown_now".
local function drive(pool, steps, ending)
  local last_open = math.random(2 * steps)
  for step = 1, steps do
    act(pool)
    if one_in(8) then sched.sleep(some_delay() / 4) end
    if ending and step == last_open then shut_down(pool, ending) end
  end
end

-- ---- A round ----

local function verify(number, ending)
  local task, kind = facts:get("task" .. number), facts:get("kind" .. number)
  local runs, cancels = facts:get("runs" .. number) or 0, facts:get("cancels" .. number) or 0
  local periodic, abrupt = kind and kind:find("periodic"), ending == "shutdown_now"
  check(periodic or runs <= 1, "ran twice", number)
  -- shutdown_now can interrupt a job between scheduling a task and recording it.
  if not task then return check(abrupt or runs == 0, "ran though it was refused", number) end

  local state = task:state()
  local returned, result = pcall(task.get, task, 0)
  check(cancels <= 1, "was cancelled twice", number)
  if state == "cancelled" then
    local excused = abrupt or facts:get("excused" .. number) or (ending and periodic)
    check(cancels == 1 or excused, "was cancelled by nobody", number)
  elseif cancels > 0 then
    check(false, "is " .. state .. " though it was cancelled", number)
  elseif kind == "doomed" then
    check(state == "failed" and result.kind == "timeout", "did not time out", number)
  else
    check(state == "done" and returned, "is " .. state .. ": " .. tostring(result), number)
    check(runs > 0 and runs == task:info().runs, "miscounted its runs", number)
    check(periodic or result == number, "gave the wrong result", number)
  end
end

-- A job that held the whole table would have to stay at home, for `new` and `advance`.
local function for_jobs(scheduler)
  local pool = {}
  for name, call in pairs(scheduler) do
    if name ~= "new" and name ~= "advance" then pool[name] = call end
  end
  return pool
end

local function play_round(scheduler, ending)
  local pool = for_jobs(scheduler)
  local steps, drivers = 256 >> math.random(0, 7), {}
  for i = 1, DRIVERS do
    local accepted, driver = pcall(pool.submit, function() drive(pool, steps, ending) end,
      { on = one_in(4) and "home" or "worker", name = "driver" })
    assert(accepted or pool.state() ~= "running", driver)
    drivers[i] = accepted and driver or nil
  end
  drive(pool, steps, ending)
  if ending then shut_down(pool, ending) end
  -- Placement differs between a script that is parked and one that merely waits.
  if ending and one_in(2) then
    assert(pool.await_termination(PATIENCE), "the scheduler did not terminate")
  else
    pool.run()
  end

  for _, driver in pairs(drivers) do
    assert(driver:state() == "done" or driver:state() == "cancelled" and ending == "shutdown_now")
  end
  local count, stats = facts:get("count") or 0, pool.stats()
  for number = 1, count do
    verify(number, ending)
    for _, fact in ipairs(FACTS) do facts:set(fact .. number, nil) end
  end
  facts:set("count", nil)
  assert(not facts:get("broken"), facts:get("broken"))
  assert(stats.pending == 0 and stats.active == 0, "a task is left")
  return count
end

-- ---- Memory ----

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read("a")
end

local SLACK_KIB, SHORTEST_JUDGED = 4096, 60
-- Sanitizers keep freed memory.
local judged = seconds >= SHORTEST_JUDGED and not read("/proc/self/maps"):find("lib[at]san")
local began, tasks, next_report, next_abrupt = sched.now(), 0, 0, 0
local early_peak, late_floor = 0, math.huge

repeat
  -- shutdown_now keeps a scheduler for its grace period. That has to fit in the warm-up, and how
  -- many are kept must not depend on the machine's speed.
  local abrupt = one_in(3) and (not judged or sched.now() >= next_abrupt)
  if abrupt then next_abrupt = sched.now() + 0.25 end
  local brief = sched.new { grace = SHORTEST_JUDGED / 6 }
  tasks = tasks + play_round(brief, abrupt and "shutdown_now" or "shutdown")
  tasks = tasks + play_round(sched)
  -- The collector does not see the C memory behind a handle, so it would be in no hurry.
  collectgarbage()
  local elapsed = sched.now() - began
  local kib = tonumber(read("/proc/self/status"):match("VmRSS:%s*(%d+)"))
  if elapsed < seconds / 3 then early_peak = math.max(early_peak, kib) end
  if elapsed > seconds * 5 / 6 then late_floor = math.min(late_floor, kib) end
  if elapsed >= next_report or elapsed >= seconds then
    next_report = next_report + math.max(1, seconds / 10)
    print(("%6.1f s %10d tasks %8d KiB resident"):format(elapsed, tasks, kib))
    io.stdout:flush()
  end
until elapsed >= seconds

-- A late low against an early high, so that a burst does not count.
assert(not judged or late_floor <= early_peak * 1.1 + SLACK_KIB, "resident memory grew")
