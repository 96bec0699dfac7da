-- Leaks that show in a moment. spec/bench/memory_growth.lua looks for slow ones.
local script = require "spec.support.script"

local holds, holds_in_both = script.holds, script.holds_in_both

describe("the script's heap does not grow with", function()
  it("per_workers that it drops", holds [[
    local function kilobytes_after(count)
      for _ = 1, count do sched.per_worker(function() return {} end)() end
      for _ = 1, 4 do collectgarbage() end
      return collectgarbage "count"
    end
    local before = kilobytes_after(4000)
    local growth = kilobytes_after(4000) - before
    assert(growth < 100, growth)]])

  it("sleeps, though it never asks for a collection", holds [[
    local most = 0
    for _ = 1, 100000 do
      sched.sleep(0)
      most = math.max(most, collectgarbage "count")
    end
    assert(most < 2000, most)]])
end)

describe("a job that schedules and cancels without waiting", function()
  it("lets the cancelled children go, and still runs the others", holds [[
    local store = sched.shared "store"
    local parent = sched.submit(function()
      local function kilobytes_after(count)
        for i = 1, count do
          local child = sched.submit(function() store:incr("sum", i) end)
          if i % 1000 ~= 0 then child:cancel() end
        end
        return tonumber(read "/proc/self/status":match "VmRSS:%s*(%d+)")
      end
      local before = kilobytes_after(10000)
      return kilobytes_after(100000) - before
    end)
    sched.run()
    assert(placed(parent) ~= "home" and store:get "sum" == 5105000)
    -- A sanitizer holds on to what is freed.
    assert(os.getenv "SANITIZER" or parent:get() < 8000, parent:get())]])
end)

describe("a chain of jobs that each return the next", function()
  it("is freed without overflowing the stack #slow", holds_in_both [[
    local store = sched.shared "runs"
    local function tick()
      if store:incr "n" < 200000 then return sched.after(0, tick) end
    end
    local head = { sched.submit(tick) }
    sched.run()
    assert(head[1]:get():get():state() == "done")
    head[1] = nil
    for _ = 1, 3 do collectgarbage() sched.poll() end]])
end)

describe("a per_worker resource", function()
  it("is closed once neither its function nor its value is held", holds_in_both [[
    local closed = sched.shared "closed"
    local function resource(name)
      return sched.per_worker(function() return { name } end, function(value) closed:incr(value[1]) end)
    end
    local function churn()
      for _ = 1, 300 do sched.per_worker(function() return {} end)() collectgarbage() end
    end
    local held = { get = resource "function", value = resource "value"() }
    held.get()
    resource "neither"()
    churn()
    assert(closed:get "neither" == 1 and not closed:get "function" and not closed:get "value")
    held.get, held.value = nil, nil
    churn()
    assert(closed:get "function" == 1 and closed:get "value" == 1)]])

  it("stays open on a worker while only the script holds its function", holds [[
    sched.configure { workers = 1, on = "worker" }
    local store = sched.shared "store"
    local get = sched.per_worker(function() return { store:incr "opened" } end, function() store:incr "closed" end)
    for _ = 1, 2 do
      assert(sched.submit(function() return get()[1] end):get() == 1)
      sched.submit(function()
        for _ = 1, 300 do sched.per_worker(function() return {} end)() collectgarbage() end
      end):get()
    end
    assert(not store:get "closed")]])
end)

describe("a store", function()
  it("outlasts the sweeping of empty ones if it has a value or is held", holds [[
    sched.shared "full":set("key", 1)
    local held = sched.shared "held"
    for i = 1, 5000 do
      sched.shared("empty " .. i)
      if i % 100 == 0 then collectgarbage() end
    end
    held:set("key", 2)
    assert(sched.submit(function()
      return sched.shared "full":get "key" + sched.shared "held":get "key"
    end, { on = "worker" }):get() == 3)]])
end)

describe("memory_limit", function()
  it("holds after a wait inside which other jobs ran", holds [[
    sched.configure { workers = 1, memory_limit = 8 << 20, on = "worker" }
    local task = sched.submit(function()
      coroutine.wrap(function() sched.submit(function() end):get() end)()
      return #("x"):rep(32 << 20)
    end)
    raises("memory", task.get, task)]])
end)
