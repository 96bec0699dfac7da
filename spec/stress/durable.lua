-- Three hosts drain one queue, on each store: first in peace, and then through SIGKILLs, a SIGSTOP
-- that outlasts the lease, and an outage of the database.
--   build/sched spec/stress/durable.lua SIZE [sqlite|postgres]
-- SIZE is thousands of jobs, and also the number of kills. It stops growing at 100.
local LEASE <const>, HOSTS <const>, LINE <const> = 1, 3, "%07d\n"

if arg[1] == "--host" then
  local where, ledger = arg[2], arg[3]
  local opened, queue
  repeat opened, queue = pcall(sched.queue, where, { lease = LEASE }) until opened or sched.sleep "50ms"
  local file = sched.per_worker(function() return assert(io.open(ledger, "a")) end)
  queue:handle("work", function(number)
    sched.sleep "1ms"
    assert(file():write(LINE:format(number)):flush())
  end, { concurrency = 4 })
  return
end

local stores = require "spec.durable.stores"

local kills = math.min(math.tointeger(tonumber(arg[1])) or 5, 100)
local jobs = 1000 * kills

local function await(condition)
  local give_up = sched.now() + 120
  while not condition() do
    assert(sched.now() < give_up, "the hosts have stopped making progress")
    sched.sleep "2ms"
  end
end

local Fleet = {}
Fleet.__index = Fleet

function Fleet:start(n)
  self[n] = stores.output_of(("%s %s --host '%s' %s/ledger >>%s/log 2>&1 & echo $!")
    :format(arg[-1], arg[0], self.where, self.folder, self.folder))
end

function Fleet:signal(n, name) assert(os.execute(("kill -%s %s"):format(name, self[n])), "a host has died") end

function Fleet:runs()
  local ledger <close> = assert(io.open(self.folder .. "/ledger", "a"))
  return ledger:seek "end" // #LINE:format(0)
end

function Fleet:__close(failure)
  os.execute("kill -KILL " .. table.concat(self, " "))
  if failure then os.execute(("tail -n 20 %s/log"):format(self.folder)) end
  os.execute("rm -rf " .. self.folder)
end

-- A server crashes and recovers. A file is locked.
local function take_away(store, where)
  if store.control then return assert(os.execute(store.control .. " restart -m immediate")) end
  store.sql(where, ("BEGIN EXCLUSIVE;\n.shell sleep %g\nCOMMIT;"):format(1.5 * LEASE))
end

local function torment(fleet, store)
  local thaw
  for kill = 1, kills do
    await(function() return fleet:runs() >= jobs * 0.7 * kill / kills end)
    local victim = math.random(thaw and thaw:state() ~= "done" and 2 or 1, HOSTS)
    fleet:signal(victim, "KILL")
    fleet:start(victim)
    if kill == (kills + 2) // 3 then
      sched.sleep "100ms"
      fleet:signal(1, "STOP")
      thaw = sched.after(2.5 * LEASE, function() fleet:signal(1, "CONT") end, { on = "home" })
    elseif kill == (2 * kills + 2) // 3 then
      if not store.control then thaw:wait() end -- the frozen host may hold the file's lock
      take_away(store, fleet.where)
    end
  end
  local runs = fleet:runs()
  thaw:get()
  return runs
end

local function trial(store, with_faults)
  local where, began = store.fresh(), sched.now()
  local queue = sched.queue(where)
  queue:batch(function()
    for number = 1, jobs do queue:submit("work", number) end
  end)
  local fleet <close> = setmetatable({ where = where, folder = stores.output_of "mktemp -d" }, Fleet)
  for n = 1, HOSTS do fleet:start(n) end
  local runs_at_last_kill = with_faults and torment(fleet, store)
  await(function()
    if fleet:runs() < jobs then return false end
    local stats = queue:stats()
    assert(stats.dead == 0, "a job is dead")
    return stats.pending + stats.running == 0
  end)

  local seen, distinct = {}, 0
  for line in io.lines(fleet.folder .. "/ledger") do
    distinct, seen[line] = distinct + (seen[line] and 0 or 1), true
  end
  local repeats = fleet:runs() - distinct
  print(("%s, %s: %d jobs, %d lost, %d repeated, in %.1f s"):format(store.name,
    with_faults and ("%d kills by run %d, a stop and an outage"):format(kills, runs_at_last_kill) or "no faults",
    jobs, jobs - distinct, repeats, sched.now() - began))
  assert(distinct == jobs and (with_faults or repeats == 0))
end

for _, kind in ipairs(arg[2] and { arg[2] } or { "sqlite", "postgres" }) do
  local store <close> = stores[kind]()
  trial(store, false)
  trial(store, true)
end
