local script = require "spec.support.script"
local holds = script.holds

describe("jobs that wait where they cannot yield", function()
  it("may be 48 deep, and the next is refused", holds [[
    sched.configure { workers = 1 }
    local gate, tasks = sched.after(1000, print), {}
    for i = 1, 49 do
      tasks[i] = sched.submit(function() return coroutine.wrap(gate.wait)(gate) end, { on = "worker" })
    end
    raises("more than 48 jobs are waiting where they cannot yield", tasks[49].get, tasks[49])
    gate:cancel()
    for i = 1, 48 do assert(tasks[i]:get()) end
  ]])

  it("may be any number that sleep or run a program", holds [[
    sched.configure { workers = 1 }
    local gate, tasks = sched.after(1000, print), {}
    for _ = 1, 48 do sched.submit(function() coroutine.wrap(gate.wait)(gate) end, { on = "worker" }) end
    for i = 1, 3 do
      tasks[i] = sched.submit(function()
        return coroutine.wrap(function() sched.sleep "1ms"; return sh("true").ok end)()
      end, { on = "worker" })
    end
    for _, task in ipairs(tasks) do assert(task:get()) end
    gate:cancel()
  ]])

  it("do not overflow the stack when each is deep in C calls", holds [[
    sched.configure { workers = 1 }
    local function dive(depth)
      if depth == 0 then return sched.sleep "5ms" end
      string.gsub("x", ".", function() dive(depth - 1) end)
    end
    for _ = 1, 48 do sched.submit(function() dive(180) end) end
    assert(sched.run())
  ]])

  it("do not overflow it on the virtual clock, where there is no other limit", script.launches([[
    local pool, slept = sched.new { clock = "virtual" }, 0
    for _ = 1, 3000 do
      pool.submit(function()
        local ok, why = pcall(coroutine.wrap(pool.sleep), 1)
        assert(ok or why:find "waiting where they cannot yield", why)
        if ok then slept = slept + 1 end
      end)
    end
    assert(pool.run() and slept > 48 and slept < 3000)
  ]], script.passes_after "ulimit -s 1024"))
end)

describe("a hook", function()
  it("that waits is called for one run after another", holds [[
    local order, inside = {}, false
    sched.configure { workers = 1, after_run = function(task)
      assert(not inside)
      inside = true
      sh "true"
      order[#order + 1], inside = task:get(), false
    end }
    for i = 1, 60 do sched.submit(function() return i end) end
    assert(sched.run() and #order == 60)
    for i = 1, 60 do assert(order[i] == i) end
  ]])

  it("hears of every run, from a backlog that takes no more memory", holds [[
    local function resident() return read "/proc/self/status":match "VmRSS:%s*(%d+)" * 1024 end
    local calls, runs = 0, 100000
    sched.configure { after_run = function() calls = calls + 1 end }
    local task = sched.every_rate("1us", function() end, { times = runs })
    while task:info().runs < runs // 5 do end
    local before = resident()
    while task:info().runs < runs do collectgarbage "step" end
    assert(os.getenv "SANITIZER" or resident() - before < 4 << 20)
    assert(sched.run() and calls == runs)
  ]])

  it("tells failures from successes in a backlog", holds [[
    local counts, last = { [true] = 0, [false] = 0 }, nil
    sched.configure { after_run = function(task, why)
      if task:info().name == "mixed" then counts[not why], last = counts[not why] + 1, why or last end
    end }
    local filler = sched.every_rate("1us", function() end, { times = 11000 })
    while filler:state() ~= "done" do end
    local task = sched.every_rate("1us", function(task)
      if task:info().runs % 3 == 0 then error("run " .. task:info().runs, 0) end
    end, { times = 9, name = "mixed", on = "worker" })
    while task:state() ~= "done" do end
    assert(sched.run() and counts[true] == 6 and counts[false] == 3 and last == "run 6")
  ]])
end)
