-- Resident memory in MB at each fifth of many runs, under the command and under lua5.4. Each row
-- should be flat. From the repository's root: lua5.4 spec/bench/memory_growth.lua [RUNS [SHAPE ...]]
local RUNS <const> = math.tointeger(tonumber(arg[1] or 1e6))

local function resident_megabytes()
  local status <close> = assert(io.open "/proc/self/status")
  return status:read "a":match "VmRSS:%s*(%d+)" // 1024
end

local function sample(run)
  if run % (RUNS // 5) == 0 then io.write(("%6.0f"):format(resident_megabytes())) end
end

local function repeated(step)
  return function(sched)
    for run = 1, RUNS do
      step(sched, run)
      sample(run)
    end
  end
end

local function nothing() end

local shapes = {}

function shapes.chain(sched)
  local store = sched.shared "runs"
  local function tick()
    local run = store:incr "n"
    sample(run)
    if run < RUNS then return sched.after(0, tick) end
  end
  tick()
end

shapes.large_results = repeated(function(sched)
  sched.submit(function() return ("x"):rep(20000) end):wait()
end)

shapes.per_workers = repeated(function(sched)
  sched.per_worker(function() return {} end, nothing)()
end)

shapes.per_workers_in_jobs = repeated(function(sched)
  local get = sched.per_worker(function() return {} end, nothing)
  sched.submit(function() get() end):wait()
end)

shapes.empty_stores = repeated(function(sched, run)
  local store = sched.shared("store " .. run)
  store:set("key", 1)
  store:set("key", nil)
end)

shapes.stored_handles = repeated(function(sched)
  local task = sched.submit(function() return {} end)
  sched.shared "tasks":set("latest", task)
  task:wait()
end)

shapes.before_run = repeated(function(sched, run)
  sched.configure { before_run = function() return run end }
  sched.submit(nothing):wait()
end)

shapes.sleeps = repeated(function(sched) sched.sleep(0) end)

function shapes.cancelled_children(sched)
  sched.submit(function()
    for run = 1, RUNS do
      sched.after(3600, function() return run end):cancel()
      sample(run)
    end
  end)
end

if arg[2] == "--here" then
  local sched = require "sched"
  shapes[arg[3]](sched)
  assert(sched.run())
  return
end

local names = table.move(arg, 2, #arg, 1, {})
if #names == 0 then
  for name in pairs(shapes) do names[#names + 1] = name end
  table.sort(names)
end

for _, name in ipairs(names) do
  assert(shapes[name], "no shape is named " .. name)
  for _, program in ipairs { "build/sched", "lua5.4" } do
    io.write(("%-20s %-12s"):format(name, program)):flush()
    assert(os.execute(("LUA_CPATH='build/lua/?.so;;' %s %s %d --here %s"):format(program, arg[0], RUNS, name)))
    print()
  end
end
