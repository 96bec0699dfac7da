-- Closures as programs write them: everyday.lua default|home|luv WORKLOAD
-- Each workload sets up and returns a round, which does some jobs and says how many.
local common = require "spec.bench.common"
local loop = require "spec.bench.event_loops"[table.remove(arg, 1)]()
local after, random = loop.after, math.random

local Client = {}
Client.__index = Client
function Client:disconnect() self.connected = false end
function Client:count() self.requests = self.requests + 1 end

local function new_clients(count)
  local clients = {}
  for id = 1, count do
    clients[id] = setmetatable({ id = id, name = "client" .. id, connected = true, requests = 0 }, Client)
  end
  return clients
end

local function check_requests(clients, each)
  for _, client in ipairs(clients) do assert(client.requests == each, "runs were lost") end
  return #clients * each
end

local workloads = {}

function workloads.timeouts()
  local clients, timers = new_clients(50000), {}
  return function()
    for _ = 1, 1000 do
      local id = random(#clients)
      local client = clients[id]
      timers[id] = loop.put_off(timers[id], 60, function() client:disconnect() end)
    end
    loop.poll()
    return 1000
  end
end

function workloads.objects()
  return function()
    local clients = new_clients(100000)
    for _, client in ipairs(clients) do after(random() / 100, function() client:disconnect() end) end
    loop.run()
    for _, client in ipairs(clients) do assert(not client.connected, "runs were lost") end
    return #clients
  end
end

function workloads.chains()
  return function()
    local clients = new_clients(1000)
    for _, client in ipairs(clients) do
      local function again()
        client:count()
        if client.requests < 200 then after(0, again) end
      end
      after(0, again)
    end
    loop.run()
    return check_requests(clients, 200)
  end
end

function workloads.sleepers()
  local sleep = loop.sleep
  return function()
    local clients = new_clients(10000)
    for _, client in ipairs(clients) do
      loop.spawn(function()
        for _ = 1, 50 do
          sleep(0.001)
          client:count()
        end
      end)
    end
    loop.run()
    return check_requests(clients, 50)
  end
end

function workloads.tree()
  return function()
    local height, leaves = 16, 0
    local function branch(level)
      if level == height then
        leaves = leaves + 1
      else
        for _ = 1, 2 do after(0, function() branch(level + 1) end) end
      end
    end
    after(0, function() branch(0) end)
    loop.run()
    assert(leaves == 1 << height, "runs were lost")
    return 2 * leaves - 1
  end
end

function workloads.answers()
  return function()
    for i = 1, 100 do assert(loop.call(function() return i end) == i) end
    return 100
  end
end

function workloads.lookups()
  local ids = {}
  for id = 1, 100000 do ids["/item/" .. id] = id end
  return function()
    for _ = 1, 10 do
      local id = random(100000)
      local path = "/item/" .. id
      assert(loop.call(function() return ids[path] end) == id)
    end
    return 10
  end
end

-- The other five were written after the tuning, to show whether it carries over.

function workloads.expiries()
  return function()
    local cache = {}
    for i = 1, 50000 do
      local key = "key" .. i
      cache[key] = { value = i }
      after(0.005, function() cache[key] = nil end)
      if i % 1000 == 0 then loop.poll() end
    end
    loop.run()
    assert(not next(cache), "runs were lost")
    return 50000
  end
end

function workloads.backoffs()
  local function send(request, attempt)
    request.log[attempt] = attempt < 4 and "refused" or "sent"
    if attempt < 4 then after(0.001 * attempt, function() send(request, attempt + 1) end) end
  end
  return function()
    local requests = {}
    for i = 1, 20000 do
      local request = { body = "message " .. i, log = {} }
      requests[i] = request
      after(0, function() send(request, 1) end)
    end
    loop.run()
    for _, request in ipairs(requests) do assert(request.log[4] == "sent", "runs were lost") end
    return 4 * #requests
  end
end

function workloads.tickers()
  return function()
    local clients = new_clients(20000)
    for _, client in ipairs(clients) do
      loop.repeat_until(0.001, function()
        client:count()
        return client.requests == 20
      end)
    end
    loop.run()
    return check_requests(clients, 20)
  end
end

function workloads.scatters()
  local shards = {}
  for shard = 1, 8 do
    shards[shard] = {}
    for key = 1, 1000 do shards[shard][key] = { size = key } end
  end
  return function()
    local key, queries = random(1000), {}
    for i, shard in ipairs(shards) do queries[i] = function() return shard[key].size end end
    for _, size in ipairs(loop.call_all(queries)) do assert(size == key) end
    return #shards
  end
end

function workloads.events()
  local listeners, heard = {}, 0
  for i = 1, 10 do listeners[i] = function(event) heard = heard + event.weight end end
  return function()
    heard = 0
    for i = 1, 100 do
      local event = { name = "moved", x = i, weight = 1 }
      for _, listener in ipairs(listeners) do after(0, function() listener(event) end) end
    end
    loop.run()
    assert(heard == 1000, "runs were lost")
    return heard
  end
end

math.randomseed(1)
for name, set_up in pairs(workloads) do
  workloads[name] = function() return { thousand_per_s = common.rate(loop.now, set_up(), 1) / 1000 } end
end
common.main(workloads)
os.exit(true)
