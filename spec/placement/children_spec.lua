local holds = require "spec.support.script".holds_in_both

describe("jobs scheduled by a job", function()
  it("share its local variables", holds [[
    local parent = sched.submit(function()
      local sum, children = 0, {}
      for i = 1, 10 do children[i] = sched.submit(function() sum = sum + i end) end
      for _, child in ipairs(children) do child:get() end
      return sum, sched.worker()
    end)
    assert(sched.run())
    local sum, worker = parent:get()
    assert(sum == 55 and worker)
  ]])

  it("join its group, and their changes come home", holds [[
    local busy, done = 0, 0
    sched.every_rate(0.001, function()
      busy = busy + 1
      sched.after(0.003, function() busy, done = busy - 1, done + 1 end)
    end, { times = 5 })
    assert(sched.run() and busy == 0 and done == 5)
  ]])

  it("run side by side if they only read", holds [[
    local config = { count = 3 }
    sched.submit(function()
      for _ = 1, config.count do sched.submit(function() meet(config.count) end) end
    end)
    assert(sched.run())
  ]])

  it("run side by side while it waits for them", holds [[
    local parent = sched.submit(function()
      local children, count = {}, 2
      for i = 1, count do children[i] = sched.submit(function() meet(count); return i end) end
      return children[1]:get() + children[2]:get()
    end)
    assert(sched.run() and parent:get() == 3)
  ]])

  it("can go on for many generations", holds [[
    local left = 2000
    local function step() left = left - 1; if left > 0 then sched.submit(step) end end
    sched.submit(step)
    assert(sched.run() and left == 0)
  ]])

  it("give back the script's original for its capture", holds [[
    local Token = {}
    local parent = sched.submit(function()
      return sched.submit(function() return Token end):get()
    end)
    assert(sched.run() and parent:get() == Token)
  ]])

  it("cannot call run", holds [[
    local task = sched.submit(function() sched.run() end)
    raises("run", task.get, task)
  ]])
end)

describe("waiting inside a job, with one worker", function()
  for name, wait in pairs {
    ["get"] = "other:get()",
    ["wait"] = "other:wait()",
    ["all"] = "sched.all { other }",
    ["any"] = "sched.any { other }",
    ["sleep"] = [[repeat sched.sleep(0.001) until other:state() == "done"]],
    ["get inside pcall"] = "assert(pcall(other.get, other))",
    ["get inside a coroutine"] = "coroutine.wrap(function() other:get() end)()",
    ["get inside table.sort"] = "table.sort({ 1, 2 }, function() other:get() end)",
    ["get inside gsub"] = [[("x"):gsub(".", function() other:get() end)]],
  } do
    it("lets another job run during " .. name, holds(([[
      sched.configure { workers = 1 }
      local other
      local waiter = sched.submit(function() %s; return other:state(), sched.worker() end)
      other = sched.after(0.002, function() sched.sleep(0.001) end)
      assert(sched.run())
      local state, worker = waiter:get()
      assert(state == "done" and worker == 1)
    ]]):format(wait)))
  end

  it("lets jobs wait for their children, to any depth", holds [[
    sched.configure { workers = 1 }
    local function fib(n)
      if n < 2 then return n end
      local a = sched.submit(function() return fib(n - 1) end)
      local b = sched.submit(function() return fib(n - 2) end)
      return a:get() + b:get()
    end
    local task = sched.submit(function() return fib(10) end)
    assert(sched.run() and task:get() == 55)
  ]])

  it("interleaves the jobs of a group only where they wait", holds [[
    local log = {}
    for _ = 1, 3 do
      sched.submit(function()
        for _ = 1, 3 do
          log[#log + 1] = "("
          log[#log + 1] = ")"
          sched.sleep(0)
        end
      end)
    end
    assert(sched.run() and table.concat(log) == ("()"):rep(9))
  ]])
end)

describe("a chain of jobs that each return the next", function()
  it("keeps no earlier link in the state where it runs", holds [[
    local runs, heap = 0
    local function tick()
      runs = runs + 1
      if runs < 20000 then return sched.after(0, tick) end
      for _ = 1, 4 do collectgarbage() end
      heap = collectgarbage "count"
    end
    sched.submit(tick)
    assert(sched.run() and heap < 4000, heap)
  ]])
end)
