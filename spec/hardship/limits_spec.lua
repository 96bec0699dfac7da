local script = require "spec.support.script"
local unless_under = require "spec.executor.support".unless_under
local launches, passes_after = script.launches, script.passes_after

-- A sanitizer reserves terabytes of addresses.
local it_with_little_memory = unless_under("asan", unless_under("tsan", it))

-- Each thread takes a stack of this size, so there is room for the signals' and `count` more.
local function threads(count)
  return ("ulimit -s %d -v %d"):format(1 << 20, ((1 + count) << 20) + (3 << 18))
end

-- Pairs of jobs that share a counter, and so a worker.
local GROUPS <const> = [[
  sched.configure { workers = 32 }
  local counters = {}
  for i = 1, 64 do
    local counter = { 0 }
    counters[i] = counter
    for _ = 1, 2 do
      sched.every_rate(0, "1ms", function() counter[1] = counter[1] + 1 end, { times = 2 })
    end
  end
  assert(sched.run())
  for _, counter in ipairs(counters) do assert(counter[1] == 4) end
  assert(sched.stats().largest_workers < 32)
]]

describe("with few descriptors", function()
  it("groups share the workers that can start", launches(GROUPS, passes_after "ulimit -n 16"))

  it("a job that no worker can take is refused, and home goes on", launches([[
    local files = {}
    for file in function() return io.open "/dev/null" end do files[#files + 1] = file end
    raises("cannot start a worker thread", sched.submit, function() end)
    local runs = 0
    sched.submit(function() runs = runs + 1 end)
    assert(sched.run() and runs == 1)
    for _, file in ipairs(files) do file:close() end
    assert(sched.submit(function() return sched.worker() end):get())
  ]], passes_after "ulimit -n 32"))
end)

describe("with many descriptors", function()
  it("workers wait on ones that are too high for an fd_set", launches([[
    local files = {}
    for i = 1, 1100 do files[i] = assert(io.open "/dev/null") end
    assert(sched.after("1ms", function() return sh("true").ok end, { on = "worker" }):get())
  ]], passes_after "ulimit -n 1200"))
end)

describe("with few threads", function()
  it_with_little_memory("groups share the workers that can start", launches(GROUPS, passes_after(threads(3))))
  it_with_little_memory("groups stay at home if none can", launches(GROUPS, passes_after(threads(0))))

  it_with_little_memory("what needs one says so", launches([[
    raises("cannot start a worker thread", sched.submit, function() end)
    raises("cannot run \"true\": Resource temporarily", sched.exec, { "true" })
    raises("cannot watch the wall clock", sched.at, 0, print)
    local task = sched.submit(print, { on = "home", timeout = 1 })
    raises("cannot start its timeout: .*for want of threads", task.get, task)
  ]], passes_after(threads(0))))

  it_with_little_memory("the log is written at once", launches([[
    sched.log("info", "heard")
    io.stderr:write "after"
  ]], ("assert(launch(%q).stderr:find 'heard\\nafter')"):format(threads(0))))
end)

describe("with little memory", function()
  it_with_little_memory("the call that finds none raises, and the tasks before it all run", launches([[
    sched.configure { workers = 1 }
    sched.submit(function() end):get()
    local accepted, runs, spare = 0, 0, ("x"):rep(4 << 20)
    local function job() runs = runs + 1 end
    raises("not enough memory", function()
      while spare do sched.after(0, job); accepted = accepted + 1 end
    end)
    spare = nil
    collectgarbage()
    assert(sched.run() and accepted > 1000 and runs == accepted)
  ]], passes_after "ulimit -s 1024 -v 40000"))

  it_with_little_memory("a job that finds none fails, and its worker lives", launches([[
    sched.configure { workers = 1 }
    local greedy = sched.submit(function() return #("x"):rep(1 << 30) end)
    raises("not enough memory", greedy.get, greedy)
    assert(sched.submit(function() return sched.worker() end):get() == 1)
  ]], passes_after "ulimit -v 400000"))
end)

describe("a stated limit", function()
  it("on workers can be reached, and not passed #slow", launches([[
    raises("from 0 to 1024, not 1025", sched.configure, { workers = 1025 })
    sched.configure { workers = 1024 }
    assert(sched.prestart() == 1024 and sched.submit(function() return true end):get())
  ]], passes_after "ulimit -n 2100"))

  it("on tasks has room again as soon as a wait for one returns", script.holds [[
    sched.configure { max_pending = 1, workers = 1 }
    for i = 1, 2000 do sched.submit(function() end):get() end
    local _ <close> = sched.after(1000, print)
    raises("holds max_pending tasks", sched.submit, print)
  ]])

  it("on a program's output keeps all up to it, and says when it is passed", script.holds [[
    local limit = 16 << 20
    for _, size in ipairs { limit, limit + 1 } do
      local result = sched.exec { "head", "-c", size, "/dev/zero" }
      assert(result.ok and #result.stdout == limit and result.truncated == (size > limit))
    end
  ]])

  it("on whole lines loses nothing of a longer one", function()
    local result = script.passes [[
      sched.submit(function() io.write(("x"):rep(64 << 10), "y\n") end):get()
    ]]
    assert.equal(("x"):rep(64 << 10) .. "y\nok\n", result.stdout)
  end)
end)
