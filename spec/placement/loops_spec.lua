-- Jobs scheduled by the hundred keep only their own values, and are placed as one.
local script = require "spec.support.script"
local holds = script.holds_in_both

describe("jobs scheduled in a loop", function()
  it("keep no closure each, and get their own values wherever they run", holds [[
    for _, on in ipairs { "auto", "home" } do
      local closures, tasks = setmetatable({}, { __mode = "v" }), {}
      for i = 1, 2000 do
        local half, even, key = i / 2, i % 2 == 0, "key\0" .. i
        closures[i] = function() return i, half, even, key end
        tasks[i] = sched.submit(closures[i], { on = on })
      end
      collectgarbage()
      assert(closures[2000] == nil)
      assert(sched.run() and placed(tasks[2000]) == (on == "home" and "home" or "any"))
      for i, task in ipairs(tasks) do
        local own, half, even, key = task:get()
        assert(math.type(own) == "integer" and math.type(half) == "float")
        assert(own == i and half == i / 2 and even == (i % 2 == 0) and key == "key\0" .. i)
      end
    end
  ]])

  it("may differ in the kind and size of a value", holds [[
    local values, tasks = { 1, 1.0, "1", ("x"):rep(65), false, {}, math.mininteger, -0.0 }, {}
    for i = 1, 1000 do
      local value = values[i < 500 and 1 or i % 9]
      tasks[i] = sched.submit(function() return value end)
    end
    sched.run()
    for i, task in ipairs(tasks) do
      local value = values[i < 500 and 1 or i % 9]
      assert(tostring(task:get()) == tostring(value) and type(task:get()) == type(value))
    end
  ]])

  it("see later changes to what they share, and share what they change", holds [[
    local step, sum, seen = 1, 0, {}
    for i = 1, 500 do sched.submit(function() sum = sum + i * step; seen[#seen + 1] = i end) end
    step = 2
    assert(sched.run() and sum == 500 * 501)
    for i = 1, 500 do assert(seen[i] == i) end
  ]])

  it("keep their own values across a wait, and in the closures that they make", holds [[
    for _, on in ipairs { "auto", "home" } do
      local waiters, makers, options = {}, {}, { on = on }
      for i = 1, 300 do
        waiters[i] = sched.submit(function() sched.sleep(0.001); return i end, options)
        makers[i] = sched.submit(function() return function() return i end end, options)
      end
      sched.run()
      for i = 1, 300 do assert(waiters[i]:get() == i and makers[i]:get()() == i) end
    end
  ]])

  it("lose no write to one table that they all make through a coroutine", holds [[
    local shared = { n = 0 }
    for i = 1, 100 do
      sched.submit(function() coroutine.wrap(function(t) t.n = t.n + i end)(shared) end)
    end
    assert(sched.run() and shared.n == 5050)
  ]])

  it("start in deadline order when all are overdue as they leave", holds [[
    local order = {}
    for i = 1, 3000 do sched.after((3000 - i) * 1e-5, function() order[#order + 1] = i end) end
    local due = {}
    for _, task in ipairs(sched.tasks()) do due[#due + 1] = task:info().due end
    local overdue = sched.now() + 0.04
    while sched.now() < overdue do end
    assert(sched.run() and #order == 3000)
    for n = 2, #order do assert(due[order[n - 1] ] <= due[order[n] ]) end
  ]])

  it("let go of what they captured once the last has ended", holds [[
    local watch = setmetatable({}, { __mode = "v" })
    do
      local large = {}
      watch[1] = large
      for i = 1, 200 do sched.submit(function() return large[i] end, { on = "home" }) end
    end
    sched.run()
    collectgarbage()
    assert(watch[1] == nil)
  ]])

  it("notice a library that is stubbed between two calls", holds [[
    local function ask() return sched.submit(function() return os.time() end) end
    for _ = 1, 3 do
      local real = os.time
      assert(ask():get() > 7 and ask():get() > 7)
      os.time = function() return 7 end
      assert(ask():get() == 7)
      os.time = real
      local library = os
      os = { time = function() return 5 end }
      assert(ask():get() == 5)
      os = library
    end
  ]])
end)

describe("the handle of a job scheduled in a loop", function()
  it("is the same one wherever the script meets it", holds [[
    local waiting = {}
    for i = 1, 300 do
      waiting[sched.submit(function(task) assert(waiting[task] == i); waiting[task] = nil end, { on = "home" })] = i
    end
    for _, task in ipairs(sched.tasks()) do assert(waiting[task]) end
    assert(sched.run() and next(waiting) == nil)
  ]])

  it("is made again if it was dropped", holds [[
    local seen = {}
    sched.configure { on = "home", after_run = function(task) seen[task:get()] = true end }
    for i = 1, 300 do sched.submit(function(task) return task:state() == "running" and i end) end
    collectgarbage()
    assert(#sched.tasks() == 300)
    collectgarbage()
    assert(sched.run() and #seen == 300)
  ]])

  it("tells how its task ended, however many have taken its place since", holds [[
    local function batch()
      local tasks = {}
      for i = 1, 300 do tasks[i] = sched.submit(function() assert(i ~= 299, "planned") end) end
      tasks[298]:cancel()
      return tasks
    end
    local old = batch()
    sched.run()
    local new = batch()
    collectgarbage()
    assert(not old[300]:cancel() and new[300]:state() == "pending" and old[300] ~= new[300])
    local info = old[300]:info()
    assert(info.state == "done" and info.runs == 1 and info.placement == "any" and info.name:find ":%d+$")
    assert(old[298]:state() == "cancelled" and old[298]:info().runs == 0 and old[297]:wait(0))
    assert(sched.submit(function() return old[296]:state() end):get() == "done")
    raises("planned", old[299].get, old[299])
    raises("planned", new[299].get, new[299])
  ]])

  it("can be cancelled by a finaliser, before or after its task ends", holds [[
    local saved = {}
    local function save(holder) saved[holder.i] = holder.task end
    for i = 1, 300 do
      setmetatable({ i = i, task = sched.submit(function() return i end) }, { __gc = save })
    end
    collectgarbage()
    assert(saved[299]:cancel() and sched.run() and sched.stats().completed == 299)
    assert(saved[300]:cancel() == false)
    assert(saved[300]:get() == 300 and saved[299]:state() == "cancelled")
  ]])

  it("keeps its outcome while only an object being finalised holds it", holds [[
    local saved, holders = {}, {}
    local function save(holder) saved[#saved + 1] = holder end
    for i = 1, 40 do holders[i] = setmetatable({}, { __gc = save }) end
    for i, holder in ipairs(holders) do
      holder.i = i
      holder.done = sched.submit(function() return { i } end)
      holder.failed = sched.submit(function() error({ i }) end)
      holder.periodic = sched.every_rate(0, "1ms", function() end, { times = 2 })
    end
    for _, holder in ipairs(holders) do holder.failed:wait() end
    sched.run()
    holders = nil
    for _ = 1, 4 do collectgarbage() end
    assert(#saved == 40)
    for _, holder in ipairs(saved) do
      assert(holder.done:get()[1] == holder.i and holder.periodic:info().runs == 2)
      assert(select(2, pcall(holder.failed.get, holder.failed))[1] == holder.i)
    end
  ]])

  it("is made for whatever asks for it later, though the call dropped it", holds [[
    local seen, result = {}, {}
    local function start(fn) return sched.submit(fn) end
    sched.configure { after_run = function(task) seen[#seen + 1] = task:get() end }
    sched.after(0, function() seen.first = true return result end)
    start(function(task) seen[task] = true return result end)
    local tasks = sched.tasks()
    assert(sched.run() and #tasks == 2 and seen[1] == result and seen[2] == result)
    assert(tasks[1]:get() == result and (seen[tasks[1] ] or seen[tasks[2] ]))
  ]])
end)

-- Each program schedules closures over `x`, and does something to `x` or beside it afterwards.
describe("a variable that a job has captured", function()
  local BEFORE <const> = {
    "", "", "local function bump() x = x + 1 end later[#later + 1] = bump", "x = x + 1",
    "do local y = 0; later[#later + 1] = function() y = y + 1 end end",
    "later[#later + 1] = function() return function() x = -x end end",
  }
  local AFTER <const> = {
    "", "", "", "x = x + 1", "if i % 7 == 0 then x = 0 end", "x = math.abs(-3)", "x, i = i, x",
    "x = nil or i * 2", "x = x > 5 and 1 or 2", "for _ = 1, i % 2 do x = x // 2 end", "x = #later",
    "local y = x; y = y + 1", "later[#later + 1] = function() x = x * 2 end",
    "later[#later + 1] = function() (function() x = 9 end)() end",
    "if i % 3 == 0 then goto skip end x = 4 ::skip::", "coroutine.wrap(function() x = 8 end)()",
  }
  local SCOPES <const> = {
    "for i = 1, 200 do local x = i; BODY end",
    "for x = 1, 200 do local i = x; BODY end",
    "for i, x in ipairs { string.byte(('abcd'):rep(50), 1, -1) } do BODY end",
    "local x; for i = 1, 200 do x = i; BODY end",
    "local i = 0; while i < 200 do local x = i + 1; local done = i + 1; do BODY end i = done end",
    "local n = 0; repeat n = n + 1; local i, x = n, n; do BODY end until n == 200 or x == 1e9",
    "local function one(i, x) BODY end for i = 1, 200 do one(i, i) end",
    "local n = 0; ::again:: do n = n + 1; local i, x = n, n; do BODY end if n < 200 then goto again end end",
    "for n = 1, 20 do local x = n; for i = 1, 10 do BODY end end",
  }

  it("is read as plain Lua would, whatever else the program does with it", function()
    local sched = require "sched"
    for _, scope in ipairs(SCOPES) do
      for _, before in ipairs(BEFORE) do
        for _, after in ipairs(AFTER) do
          local body = ("%s; add(function() return x end); %s"):format(before, after)
          local source = "local add, later = ...; " .. scope:gsub("BODY", function() return body end)
          local pool, closures, tasks, later = sched.new { clock = "virtual" }, {}, {}, {}
          assert(load(source))(function(closure)
            closures[#closures + 1], tasks[#tasks + 1] = closure, pool.submit(closure)
          end, later)
          for _, change in ipairs(later) do pcall(change() or type) end
          pool.advance(0)
          for n, closure in ipairs(closures) do
            if tasks[n]:get() ~= closure() then error(source) end
          end
          pool.shutdown()
        end
      end
    end
  end)
end)
