-- Quick jobs that read one entry of a table: captures.lua default|home SHAPE_ENTRIES, as in live_1000.
-- Each shape returns a round, which does some jobs and says how many.
local sched = require "sched"
local common = require "spec.bench.common"

local shape, entries = arg[2]:match "^(%a+)_(%d+)$"
sched.configure { workers = common.WORKERS, on = arg[1] == "home" and "home" or nil }
local ids = {}
for id = 1, tonumber(entries) do ids["key" .. id] = id end

local function new_lookup(id)
  local key = "key" .. id
  return function() return assert(ids[key] == id) end
end

local function look_up_several()
  local lookups = {}
  for id = 1, 8 do lookups[id] = new_lookup(id) end
  for _, task in ipairs(sched.all(lookups)) do assert(task:get()) end
  return #lookups
end

-- For jobs that go on by themselves while the script sleeps.
local function count_while_asleep(counts)
  return function()
    local before = counts:get "runs" or 0
    sched.sleep(0.05)
    return (counts:get "runs" or 0) - before
  end
end

local shapes, database = {}, os.tmpname()

function shapes.live()
  return function() return sched.submit(new_lookup(7)):get() and 1 end
end

function shapes.parked()
  return function()
    local task = sched.submit(new_lookup(7))
    return sched.run() and task:get() and 1
  end
end

function shapes.job()
  return function()
    local task = sched.submit(function()
      local count = 0
      for _ = 1, 1000 do count = count + look_up_several() end
      return count
    end)
    return sched.run() and task:get()
  end
end

function shapes.appending()
  return function()
    local list = {}
    local function append()
      list[#list + 1] = ids["key" .. #list % 10 + 1]
      if #list < 10000 then sched.submit(append) end
    end
    sched.submit(append)
    return sched.run() and #list
  end
end

function shapes.periodic()
  local counts, lookup = sched.shared "counts", new_lookup(7)
  sched.every_delay(0, 1e-6, function() counts:incr("runs", lookup() and 1) end)
  return count_while_asleep(counts)
end

function shapes.handler()
  local counts, queue = sched.shared "counts", sched.queue(database)
  queue:batch(function()
    for _ = 1, 300000 do queue:submit("look_up", "key7") end
  end)
  queue:handle("look_up", function(key) counts:incr("runs", ids[key] // 7) end)
  return count_while_asleep(counts)
end

print(("thousand_per_s=%.3f"):format(common.rate(sched.now, shapes[shape](), 0.5) / 1000))
for _, suffix in ipairs { "", "-wal", "-shm" } do os.remove(database .. suffix) end
os.exit(true)
