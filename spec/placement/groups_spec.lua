local script = require "spec.support.script"
local holds = script.holds_in_both

describe("under sched.run", function()
  it("runs jobs that share helpers and settings side by side", holds [[
    local config = { limits = { 3 } }
    local function limit(settings) return settings.limits[1] end
    local tasks = {}
    for i = 1, 3 do tasks[i] = sched.submit(function() meet(limit(config)) end) end
    assert(sched.run() and placed(tasks[1]) == "any")
  ]])

  it("brings a table that a job both returns and keeps home as one table", holds [[
    local cache = {}
    local first = sched.submit(function() cache.entry = { n = 1 }; return cache.entry end)
    sched.submit(function() first:wait(); cache.entry.n = 2 end)
    assert(sched.run() and placed(first) == "pinned")
    assert(first:get() == cache.entry and cache.entry.n == 2)
  ]])

  it("keeps a job home that reads a local of a coroutine which another resumes", holds [[
    local read
    local step = coroutine.wrap(function()
      local count = 0
      read = function() return count end
      while true do coroutine.yield(); count = count + 1 end
    end)
    step()
    local stepper = sched.submit(step)
    local reader = sched.submit(function() stepper:wait(); return read() end)
    assert(sched.run() and reader:get() == 1)
  ]])

  it("spreads groups over the workers", holds [[
    local counts = {}
    for i = 1, 3 do
      local count = { 0 }
      counts[i] = count
      sched.every_delay(0, 0.001, function() meet(3); count[1] = count[1] + 1 end, { times = 2 })
    end
    assert(sched.run())
    for _, count in ipairs(counts) do assert(count[1] == 2) end
  ]])

  it("puts the jobs that share a changing variable on one worker", holds [[
    local total, workers, tasks = 0, {}, {}
    local function add(n) total = total + n; workers[sched.worker()] = true end
    for i = 1, 50 do tasks[i] = sched.submit(function() add(i) end) end
    assert(sched.run() and total == 1275 and placed(tasks[50]) == "pinned")
    assert(next(workers, (next(workers))) == nil)
  ]])

  it("shows a reader what a job scheduled after it has written", holds [[
    local value, writer
    local reader = sched.submit(function() writer:wait(); return value end)
    writer = sched.submit(function() value = "written" end)
    assert(sched.run() and reader:get() == "written" and placed(reader) == "pinned")
  ]])

  it("writes changes back in place", holds [[
    local inner, class = { gone = 1, kept = 2 }, {}
    local outer = { inner = inner }
    local task = sched.submit(function()
      outer.inner.gone, outer.again, outer.new, NEW = nil, inner, { outer }, 1.0
      setmetatable(inner, class)
    end)
    assert(sched.run() and placed(task) == "pinned")
    assert(outer.inner == inner and outer.again == inner and outer.new[1] == outer)
    assert(inner.gone == nil and inner.kept == 2 and getmetatable(inner) == class)
    assert(math.type(NEW) == "float")
  ]])

  it("keeps what a job changed before it failed or was cancelled", holds [[
    local a, b = 0, 0
    local fails = sched.submit(function() a = 1; error "boom" end)
    sched.every_rate(0.001, function(task) b = b + 1; task:cancel() end)
    assert(not sched.run() and a == 1 and b == 1)
    raises("boom", fails.get, fails)
  ]])

  it("sees variables and helpers that were defined after the call", holds [[
    local task
    task = sched.submit(function() return later(), task:state(), sched.worker() end)
    function later() return "defined" end
    assert(sched.run())
    local text, state, worker = task:get()
    assert(text == "defined" and state == "running" and worker)
  ]])

  it("starts each run from the script's current values", holds [[
    local n = 0
    local function double() n = n * 2 end
    for _ = 1, 3 do n = n + 1; sched.submit(double); sched.run() end
    assert(n == 14)
  ]])

  it("keeps at home every job that shares a change with one that cannot move", holds [[
    local file, n, label = io.tmpfile(), 0, { "steady" }
    sched.submit(function() file:write(label[1]); n = n + 1 end)
    local neighbour = sched.submit(function() n = n + 1 end)
    local stranger = sched.submit(function() return label[1] end)
    assert(sched.run() and n == 2 and placed(neighbour) == "home" and placed(stranger) == "any")
  ]])

  it("keeps what a job changes in the result of another", holds [[
    local box = { inner = { n = 0 } }
    local fresh = sched.submit(function() return {} end)
    local old = sched.submit(function() return box end)
    local writer = sched.submit(function() fresh:get().n, old:get().inner.n = 1, 1 end)
    local reader = sched.submit(function() writer:wait(); return box.inner.n end)
    assert(sched.run() and fresh:get().n == 1 and box.inner.n == 1 and reader:get() == 1)
  ]])

  it("keeps at home a group that spans two schedulers", holds [[
    local other, n = sched.new {}, 0
    local far = other.submit(function() n = n + 1 end)
    local near = sched.submit(function() n = n + 1 end)
    assert(sched.run() and far:wait() and n == 2 and placed(near) == "home")
  ]])

  it("runs everything at home on the virtual clock", holds [[
    local pool = sched.new { clock = "virtual" }
    local task = pool.submit(function() return sched.worker() end)
    pool.advance(0)
    assert(task:get() == nil and placed(task) == "home")
  ]])

  for name, reach in pairs {
    ["_G[k]"] = [[_G[key] = _G[key] + 1]],
    ["load"] = [[load(key .. " = N + 1")()]],
    ["package.loaded"] = [[local env = package.loaded._G; env.N = env.N + 1]],
    ["load, when a library also holds it,"] = [[require("pl.compat").load(key .. " = 1")()]],
    ["debug"] = [[local env = debug.getregistry()[2]; env[key] = env[key] + 1]],
    ["a computed require"] = [[local env = require("_G" .. ""); env.N = env.N + 1]],
  } do
    it("keeps a job that uses " .. name .. " at home, with those it may affect", holds(([[
      N = 0
      local key = "N"
      local task = sched.submit(function() %s end)
      local reader = sched.submit(function() task:wait(); return N end)
      assert(sched.run() and N == 1 and reader:get() == 1 and placed(task) == "home")
    ]]):format(reach)))
  end

  it("places the jobs when the script ends under the command", function()
    local result = script.run [[
      local n = 0
      sched.every_rate(0.001, function() n = n + 1; print(n, sched.worker() ~= nil) end,
        { times = 2 })
    ]]
    assert.same({ status = 0, stdout = "1\ttrue\n2\ttrue\n", stderr = "" }, result)
  end)
end)

describe("a write through a coroutine", function()
  local HIDE <const> = "local function hide(t) return coroutine.wrap(function() return t end)() end"

  it("is kept if no other job holds the table", holds(HIDE .. [[
    local box = { n = 0 }
    local task = sched.every_rate(0.001, function() hide(box).n = box.n + 1 end, { times = 5 })
    assert(sched.run() and box.n == 5 and placed(task) == "pinned")
  ]]))

  it("is kept while the script is live", holds(HIDE .. [[
    local box = { n = 0 }
    sched.every_rate(0.001, function() hide(box).n = box.n + 1 end, { times = 5 }):wait()
    assert(box.n == 5)
  ]]))

  it("is seen by another job that holds the table", holds(HIDE .. [[
    sched.configure { workers = 1 }
    local state = { box = { n = 0 } }
    local writer = sched.submit(function() hide(state).box.n = 1 end)
    local reader = sched.submit(function() writer:wait(); return state.box.n end)
    assert(sched.run() and reader:get() == 1 and state.box.n == 1)
  ]]))

  -- A process each, since only a script's first move is sure of its budget.
  for on, placement in pairs { auto = "pinned", home = "home" } do
    it("joins the table's readers to the writer's group, which is " .. placement, holds(HIDE .. ([[
      local on, placement = %q, %q
      local box, runs, writer = { n = 0 }, 0
      local reader = sched.submit(function() writer:wait(); return box.n end)
      sched.submit(function() runs = runs + 1 end, { on = on })
      writer = sched.submit(function() runs = runs + 1; hide(box).n = 1 end, { on = on })
      assert(sched.run() and reader:get() == 1 and runs == 2 and placed(reader) == placement)
    ]]):format(on, placement)))
  end

  it("is kept among the jobs of one group", holds(HIDE .. [[
    local box = { n = 0 }
    for _ = 1, 5 do sched.submit(function() hide(box).n = box.n + 1 end, { group = "box" }) end
    assert(sched.run() and box.n == 5)
  ]]))
end)

describe("while the script is live", function()
  it("runs a job that changes a capture at home", holds [[
    local n = 0
    local task = sched.submit(function() n = n + 1; return sched.worker() end)
    n = 10
    assert(task:get() == nil and n == 11 and placed(task) == "home")
  ]])

  it("runs readers side by side, on current values", holds [[
    local label, tasks = "before", {}
    for i = 1, 3 do tasks[i] = sched.submit(function() meet(3); return label end) end
    label = "after"
    for _, task in ipairs(tasks) do assert(task:get() == "after") end
  ]])

  it("copies a periodic reader afresh for each run", holds [[
    local config, store = { n = 1 }, sched.shared "seen"
    local task = sched.every_delay(0.001, function() store:set("n", config.n) end)
    for n = 1, 3 do
      config.n = n
      repeat sched.sleep(0.001) until store:get "n" == n
    end
    task:cancel()
  ]])

  it("runs a job that can wait at home, where it sees later changes", holds [[
    local stop, store = false, sched.shared "flags"
    local task = sched.submit(function()
      store:set("started", true)
      repeat sched.sleep(0.001) until stop
    end)
    repeat sched.sleep(0.001) until store:get "started"
    stop = true
    assert(task:wait() and placed(task) == "home")
  ]])

  it("starts a job that captures only libraries, without any wait", holds [[
    sched.submit(function() sched.shared "flags":set("ran", math.pi) end)
    repeat until sched.shared "flags":get "ran"
  ]])

  it("serves the jobs at home from poll", holds [[
    local ran
    sched.submit(function() ran = true end)
    repeat sched.poll() until ran
  ]])
end)

describe("options and helpers", function()
  it("never copies with on = home", holds [[
    local task = sched.submit(function() return sched.worker() end, { on = "home" })
    assert(sched.run() and task:get() == nil)
  ]])

  it("copies at the call with on = worker, and starts without any wait", holds [[
    local label, store = "at the call", sched.shared "seen"
    sched.submit(function() store:set("label", label) end, { on = "worker" })
    label = "later"
    repeat until store:get "label"
    assert(store:get "label" == "at the call")
  ]])

  it("gives the tasks of one group one worker", holds [[
    local tasks = {}
    for i = 1, 8 do tasks[i] = sched.submit(sched.worker, { group = "g" }) end
    assert(sched.run())
    for _, task in ipairs(tasks) do assert(task:get() == assert(tasks[1]:get())) end
  ]])

  it("makes a group take turns, whichever threads have scheduled its tasks", holds [[
    local store = sched.shared "turns"
    local function alone()
      assert(store:incr "inside" == 1)
      os.execute "sleep 0.01"
      store:incr("inside", -1)
    end
    local function member()
      alone()
      sched.sleep(0)
      alone()
      coroutine.wrap(function() sched.sleep(0) end)()
      alone()
      store:incr "done"
    end
    local function parent()
      meet(3)
      sched.submit(member, { group = "g" }):wait()
    end
    sched.submit(parent)
    sched.submit(parent)
    sched.submit(parent, { on = "home" })
    assert(sched.run() and store:get "done" == 3)
  ]])

  it("lets a group go on while its member waits where it cannot yield", holds [[
    local channel = sched.channel()
    local function parent(member)
      meet(2)
      assert(sched.submit(member, { group = "g" }):get())
    end
    sched.submit(function() parent(function() return coroutine.wrap(function() return channel:pop() end)() end) end)
    sched.submit(function() parent(function() sched.sleep "10ms"; channel:push(1); return true end) end)
    assert(sched.run())
  ]])

  it("lets parallel jobs count in a shared store", holds [[
    local store = sched.shared "counts"
    for _ = 1, 2 do
      sched.submit(function()
        meet(2)
        for _ = 1, 500 do
          store:incr "a"
          store:update("b", function(n) return (n or 0) + 1 end)
        end
      end)
    end
    assert(sched.run() and store:get "a" == 1000 and store:get "b" == 1000)
  ]])

  it("copies a const table once for each worker", holds [[
    sched.configure { workers = 1 }
    local plain = { { 1 } }
    local data = sched.const(plain)
    local function address() return tostring(data[1]), data[1], sched.worker() end
    local first, row, worker = sched.submit(address):get()
    assert(data == plain and row == data[1] and worker and first ~= tostring(row))
    assert(sched.submit(address):get() == first)
  ]])

  it("opens a per_worker resource once on each worker, and closes it", holds [[
    local pool, store = sched.new { workers = 2 }, sched.shared "files"
    local file = sched.per_worker(function() store:incr "opened"; return io.tmpfile() end,
      function(each) each:close(); store:incr "closed" end)
    for _ = 1, 10 do pool.submit(function() meet(2); assert(file():write "x") end) end
    assert(pool.run() and store:get "opened" == 2)
    pool.shutdown()
    assert(pool.await_termination() and store:get "closed" == 2)
  ]])

  it("refuses by name a per_worker function that changes a capture", holds [[
    local opened = 0
    raises("'opened'", sched.per_worker, function() opened = opened + 1 end)
  ]])
end)
