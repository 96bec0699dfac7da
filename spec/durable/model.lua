-- Three hosts run a seeded mix of keys, serial values, a rate and batches, while they are killed and
-- cut off from the database. Each run is written to a ledger, which is then checked.
--   build/sched spec/durable/model.lua sqlite|postgres ROUNDS SEED
local LEASE <const>, HOSTS <const>, CONCURRENCY <const>, RATE <const> = 1, 3, 4, 30

-- ---- A host ----

if arg[1] == "--host" then
  local opened, queue
  repeat opened, queue = pcall(sched.queue, arg[2], { lease = LEASE }) until opened or sched.sleep "50ms"
  local ledger = assert(io.open(arg[3], "a"))
  local function note(event, job, detail)
    assert(ledger:write(("%s %d %d %.6f %s\n"):format(event, job.id, job.fence, sched.time(), detail or "")):flush())
  end
  local function work(how, job)
    note("start", job)
    local _ <close> = setmetatable({}, { __close = function() note("stop", job) end })
    sched.sleep(job.key and "30ms" or "2ms")
    if how == "fails" then job:fail() end
    if how == "snoozes" and job.fence == 1 then job:snooze "5ms" end
    if how == "flaky" and job.attempt == 1 then error("once", 0) end
    note("done", job)
  end
  for name, rate in pairs { first = false, second = false, paced = RATE .. "/s" } do
    queue:handle(name, work, { concurrency = CONCURRENCY, rate = rate or nil, retry = { attempts = 50, delay = "5ms" },
      keep = name == "second" and "1s" or nil, on_dead = function(job) note("dead", job) end })
  end
  queue:handle("complete", function(number, job)
    note("complete", job, ("%d %d/%d/%d"):format(number, job.batch.succeeded, job.batch.dead, job.batch.cancelled))
  end)
  return
end

-- ---- The work, and what must come of it ----

local stores = require "spec.durable.stores"

local kind, rounds, seed = arg[1], tonumber(arg[2]), math.tointeger(tonumber(arg[3]))
local store <close> = stores[kind]()
local where, folder = store.fresh(), stores.output_of "mktemp -d"
local queue = sched.queue(where, { timeout = "1m" })
local jobs, batches, last_with_key = {}, {}, {}
math.randomseed(seed)

local function pick(...) return (select(math.random(select("#", ...)), ...)) end

local function new_job()
  return { handler = pick("first", "first", "second", "second", "paced"), priority = math.random(-1, 1),
    how = pick("works", "works", "works", "works", "flaky", "snoozes", "fails"),
    serial = math.random(2) == 1 and "customer:" .. math.random(8) or nil }
end

local function enqueue(job)
  return queue:after(job.how == "cancelled" and "1h" or 0, job.handler, job.how,
    { priority = job.priority, serial = job.serial, key = job.key, if_exists = job.if_exists })
end

local function add_keyed_job()
  local job = new_job()
  job.key, job.if_exists = "key:" .. math.random(3), pick("keep", "replace", "replace")
  local id = enqueue(job)
  jobs[id], last_with_key[job.key] = jobs[id] or job, id
end

local function add_batch()
  local members, counts = {}, { succeeded = 0, fails = 0, cancelled = 0 }
  for i = 1, math.random(0, 15) do
    members[i] = new_job()
    if math.random(10) == 1 then members[i].how = "cancelled" end
    local outcome = counts[members[i].how] and members[i].how or "succeeded"
    counts[outcome] = counts[outcome] + 1
  end
  local ids, id = queue:batch(function()
    for _, job in ipairs(members) do enqueue(job) end
  end, { on_complete = "complete", data = #batches + 1 })
  batches[#batches + 1] = { id = id, members = ids,
    counts = ("%d/%d/%d"):format(counts.succeeded, counts.fails, counts.cancelled) }
  for i, job in ipairs(members) do
    jobs[ids[i]] = job
    if job.how == "cancelled" then assert(queue:cancel(ids[i])) end
  end
end

-- ---- The hosts ----

local pids <close> = setmetatable({}, { __close = function(pids, failure)
  os.execute("kill -KILL " .. table.concat(pids, " "))
  if failure then os.execute(("grep -a 'queue \"' %s/log | tail -n 20 >&2"):format(folder)) end
  os.execute("rm -rf " .. folder)
end })

local function start(n)
  pids[n] = stores.output_of(("%s %s --host '%s' %s/ledger >>%s/log 2>&1 & echo $!")
    :format(arg[-1], arg[0], store.control and where .. "&application_name=host" or where, folder, folder))
end

-- A file has no connection to cut, so it is locked.
local function cut()
  store.sql(where, store.control and "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    .. " WHERE application_name = 'host'" or "BEGIN EXCLUSIVE;\n.shell sleep 0.05\nCOMMIT;")
end

local function await_at_most(unfinished)
  local give_up = sched.now() + 120
  while true do
    local stats = queue:stats()
    if stats.pending + stats.running <= unfinished then return end
    assert(sched.now() < give_up, ("seed %d: the hosts have stopped making progress"):format(seed))
    sched.sleep "5ms"
  end
end

for n = 1, HOSTS do start(n) end
add_batch()
await_at_most(0)
for round = 1, rounds do
  for _ = 1, 5 do
    add_batch()
    for _ = 1, 4 do add_keyed_job() end
    sched.sleep "10ms"
  end
  if round % 2 == 0 then
    cut()
  else
    local victim = math.random(HOSTS)
    assert(os.execute("kill -KILL " .. pids[victim]), "a host has died")
    start(victim)
  end
  await_at_most(100)
end
await_at_most(0)

-- ---- The ledger ----

local function check(condition, format, ...) assert(condition, ("seed %d: " .. format):format(seed, ...)) end

local holders, paced, runs = {}, {}, 0

-- A run that began this long ago may have lost its lease, as a killed host's has.
local function take(name, run)
  local holder = holders[name]
  check(not holder or run.time - holder.time > 0.3 * LEASE, "%s overlaps in job %d", name, run.id)
  holders[name] = run
end

for line in io.lines(folder .. "/ledger") do
  local event, id, fence, time, detail = line:match "^(%a+) (%d+) (%d+) (%S+) (.*)"
  local run = { id = tonumber(id), fence = fence, time = tonumber(time) }
  local job = jobs[run.id]
  if event == "complete" then
    local number, counts = detail:match "(%d+) (%S+)"
    local batch = batches[tonumber(number)]
    check(run.id == batch.id, "batch %s was completed twice", number)
    check(counts == batch.counts, "batch %s counted %s for %s", number, counts, batch.counts)
    for _, member in ipairs(batch.members) do
      local each = jobs[member]
      check(each.done or each.how == "cancelled" or each.how == "fails" and each.start, "batch %s was early", number)
    end
    batch.complete = true
  else
    job[event] = true
    if event == "start" then runs = runs + 1 end
    if event == "start" and job.handler == "paced" then paced[#paced + 1] = run.time end
    for _, name in pairs { job.key, job.serial } do
      local holder = holders[name] or {}
      if event == "start" then take(name, run) end
      if event == "stop" and holder.id == run.id and holder.fence == fence then holders[name] = nil end
    end
  end
end

local count = 0
for id, job in pairs(jobs) do
  count = count + 1
  if job.how == "cancelled" then
    check(not job.start, "job %d ran though it was cancelled", id)
  elseif not job.key or last_with_key[job.key] == id then
    check(job[job.how == "fails" and "dead" or "done"], "job %d was lost", id)
  end
end
for number, batch in ipairs(batches) do check(batch.complete, "batch %d was never completed", number) end

-- Each consumer may be late to start one job, and a late host catches up by 20 ms.
table.sort(paced)
local least = math.huge
for i, time in ipairs(paced) do
  least = math.min(least, i - RATE * time)
  check(i - RATE * time - least <= HOSTS * CONCURRENCY + RATE * 0.02 + 1, "the rate was exceeded at start %d", i)
end

print(("%s, seed %d: %d jobs in %d runs and %d batches, through %d kills and %d cuts")
  :format(kind, seed, count, runs, #batches, (rounds + 1) // 2, rounds // 2))
