-- Where a job stays for its cost depends on the clock, so these assert only what holds either way.
-- Sizes are such that planning every run would run into the hang guard.
local holds = require "spec.support.script".holds_in_both

local SPEND <const> = [[
  local routes = {}
  for i = 1, 100000 do routes["/" .. i] = i end
  local function look_up(count)
    for i = 1, count do
      local path = "/" .. i
      assert(sched.submit(function() return routes[path] end):get() == i)
    end
  end
]]

describe("moving must pay #slow", function()
  it("so a large table is not copied for each quick job in turn", holds(SPEND .. "look_up(20000)"))

  it("nor for each sched.run", holds(SPEND .. [[
    for i = 1, 20000 do
      local path = "/" .. i
      local task = sched.submit(function() return routes[path] end)
      assert(sched.run() and task:get() == i)
    end
  ]]))

  it("nor for each child of a job", holds(SPEND .. [[
    local parent = sched.submit(function() look_up(20000) end)
    assert(sched.run() and parent:wait())
  ]]))

  it("and a job that appends and schedules itself is linear", holds [[
    local list = {}
    local function step()
      list[#list + 1] = {}
      if #list < 100000 then sched.submit(step) end
    end
    sched.submit(step)
    assert(sched.run() and #list == 100000)
  ]])
end)

describe("with the budget spent #slow", function()
  it("a job that asks where it runs still moves", holds(SPEND .. [[
    look_up(100)
    for i = 1, 200 do assert(sched.submit(function() return sched.worker(), i end):get()) end
  ]]))

  it("a job under memory_limit still moves", holds(SPEND .. [[
    look_up(100)
    sched.configure { memory_limit = 1 << 30 }
    for i = 1, 200 do
      local task = sched.submit(function() return i end)
      assert(task:get() == i and placed(task) == "any")
    end
  ]]))

  it("a job that captures only libraries still starts without a wait", holds(SPEND .. [[
    local function count() sched.shared "counts":incr "runs" end
    look_up(100)
    for runs = 2, 100, 2 do
      sched.submit(count)
      assert(sched.run())
      sched.submit(count)
      repeat until sched.shared "counts":get "runs" == runs
      sched.poll()
    end
  ]]))

  it("such a job starts after a wait that ran nothing, and when a job at home has made it", holds(SPEND .. [[
    local function count() sched.shared "counts":incr "runs" end
    local function await(runs) repeat until sched.shared "counts":get "runs" == runs end
    local done = sched.submit(function() end)
    look_up(100)
    for runs = 2, 100, 2 do
      look_up(5)
      sched.submit(count)
      done:wait()
      await(runs - 1)
      sched.submit(function() sched.submit(count); await(runs) end, { on = "home" }):get()
    end
  ]]))

  it("such a job gives its answer, however it is awaited", holds(SPEND .. [[
    local function pi() return math.pi end
    look_up(100)
    for _ = 1, 2000 do
      local task = sched.submit(pi)
      assert(task:wait() and task:get() == math.pi and sched.submit(pi):get() == math.pi)
      assert(sched.any { pi, pi } == math.pi and sched.all { pi }[1]:get() == math.pi)
    end
  ]]))

  it("such a job can be cancelled, or see a stub, before the next wait", holds(SPEND .. [[
    local function mode() return os.getenv "SCHED_SPEC_MODE" end
    look_up(100)
    for _ = 1, 100 do
      assert(not sched.submit(mode):get())
      sched.submit(mode):cancel()
      assert(sched.run())
    end
    os.getenv = function() return "stub" end
    assert(sched.submit(mode):get() == "stub")
  ]]))
end)

describe("captures that would take long to copy", function()
  local LARGE <const> = "local numbers = {} for i = 1, 300000 do numbers[i] = i end "

  it("keep a quick job at home, live or parked", holds(LARGE .. [[
    local i = 7
    local live = sched.submit(function() return numbers[i] end)
    assert(live:get() == 7 and placed(live) == "home" and live:info().reason:find "cost more")
    local parked = sched.submit(function() numbers[i] = numbers[i + 1] end)
    assert(sched.run() and numbers[7] == 8 and placed(parked) == "home")
  ]]))

  it("move once a run has been slow", holds(LARGE .. [[
    local tasks = {}
    for i = 1, 100 do
      tasks[i] = sched.submit(function()
        if i == 1 then os.execute "sleep 0.05" end
        return numbers[i]
      end)
    end
    assert(sched.run() and placed(tasks[1]) == "home" and placed(tasks[100]) == "any")
    for i, task in ipairs(tasks) do assert(task:get() == i) end
  ]]))

  it("keep groups at home too, and then move each of them whole", holds(LARGE .. [[
    local tasks, where = {}, sched.worker
    for i = 1, 100 do
      tasks[i] = sched.submit(function()
        if i == 1 then os.execute "sleep 0.05" end
        return numbers[i], where()
      end, { group = "g" .. i % 2 })
    end
    assert(sched.run() and placed(tasks[1]) == "home" and placed(tasks[100]) == "pinned")
    for i = 2, 98 do assert(select(2, tasks[i]:get()) == select(2, tasks[i + 2]:get())) end
  ]]))

  it("move with a periodic job that leaves for good", holds(LARGE .. [[
    local i = 7
    local task = sched.every_rate(0, "1ms", function() assert(numbers[i] == 7) end, { times = 2 })
    assert(sched.run() and placed(task) == "any")
  ]]))
end)

describe("the copy of a periodic job under a live script", function()
  -- Each state has one table for each copy, so its address tells the copies apart.
  local WATCH <const> = [[
    sched.configure { workers = 1 }
    local config = { value = 0 }
    local task = sched.every_delay(0, "1ms", function()
      local shared = sched.shared "seen"
      local copy = ("%p"):format(config)
      if shared:get "copy" ~= copy then shared:incr "copies" end
      shared:set("copy", copy)
      shared:set("value", config.value)
      assert(sched.worker())
    end, { times = TIMES })
  ]]

  it("serves every run while the script waits", holds(WATCH:gsub("TIMES", "20") .. [[
    assert(task:wait() and task:info().failures == 0 and sched.shared "seen":get "copies" == 1)
  ]]))

  it("is made anew after the script, a job or a hook has run", holds(WATCH:gsub("TIMES", "nil") .. [[
    local function await(value)
      sched.submit(function()
        repeat until sched.shared "seen":get "value" == value
      end, { on = "worker" }):get()
    end
    sched.configure { workers = 2 }
    await(0)
    config.value = 1
    await(1)
    sched.after("5ms", function() config.value = 2 end)
    await(2)
    sched.configure { on_failure = function() config.value = 3 end }
    local failing = sched.after("5ms", error, { on = "worker" })
    await(3)
    assert(task:cancel() and not pcall(failing.get, failing))
  ]]))
end)

describe("a flood of one-shots", function()
  it("keeps every change, and leaves for the workers once one is slow", holds [[
    local records, tasks = {}, {}
    for i = 1, 3000 do
      local record = { n = 0 }
      records[i] = record
      tasks[i] = sched.submit(function()
        if i % 1000 == 0 then os.execute "sleep 0.02" end
        record.n = record.n + i
      end)
    end
    assert(sched.run() and placed(tasks[3000]) == "pinned")
    for i, record in ipairs(records) do assert(record.n == i) end
  ]])

  it("keeps its appends in order, whether they are made at home or on workers", holds [[
    local list, tasks = {}, {}
    for i = 1, 3000 do
      tasks[i] = sched.submit(function()
        if i % 1000 == 0 then os.execute "sleep 0.02" end
        list[#list + 1] = i
      end)
    end
    assert(sched.run())
    for i = 1, 3000 do
      assert(list[i] == i)
      assert(placed(tasks[i]) == "any" or tasks[i]:info().reason:find "cost more than it saves")
    end
  ]])
end)

-- The table is too large for the first plan, and the first run is slow enough to pay for the next.
describe("jobs that share a list with a slow run at home", function()
  for ending, code in pairs { returned = "", failed = "error 'no'", ["been cancelled"] = "task:cancel()" } do
    it("leave for the workers once it has " .. ending, holds([[
      local routes, list, tasks = {}, {}, {}
      for i = 1, 150000 do routes["/" .. i] = i end
      for i = 1, 12 do
        tasks[i] = sched.submit(function(task)
          list[#list + 1] = routes["/" .. i]
          if i > 1 then return end
          os.execute "sleep 0.1"
          ]] .. code .. [[

        end)
      end
      sched.run()
      pcall(tasks[1].get, tasks[1])
      for i = 1, 12 do assert(list[i] == i and placed(tasks[i]) == (i == 1 and "home" or "any")) end
    ]]))
  end
end)
