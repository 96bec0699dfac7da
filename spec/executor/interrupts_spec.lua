local command = require "spec.support.command"
local sched = require "sched"
local script = require "spec.support.script"
local support = require "spec.executor.support".set_up(_ENV)

-- Each of these calls `hold`, which returns only by an interrupt.
local STUBBORN <const> = {
  ["a loop around pcall"] = function(hold) while true do pcall(hold) end end,
  ["a loop around xpcall"] = function(hold) while true do xpcall(hold, debug.traceback) end end,
  ["a wrapped coroutine"] = function(hold) coroutine.wrap(hold)() end,
  ["a loop that resumes new coroutines"] = function(hold)
    while true do coroutine.resume(coroutine.create(hold)) end
  end,
  ["a handler that coroutine.close runs"] = function(hold)
    local suspended = coroutine.create(function()
      local _ <close> = setmetatable({}, { __close = hold })
      coroutine.yield()
    end)
    coroutine.resume(suspended)
    coroutine.close(suspended)
  end,
  ["nested coroutines"] = function(hold)
    coroutine.wrap(function() while true do pcall(coroutine.wrap(hold)) end end)()
  end,
  ["a callback from C"] = function(hold) string.gsub("x", ".", hold) end,
}

describe("an interrupt", function()
  local function assert_interrupts(pool, gate, job)
    local task = pool.submit(job)
    gate.await()
    assert.is_true(task:cancel(true))
    assert.is_true(task:wait(GUARD))
  end

  for name, job in pairs(STUBBORN) do
    for _, how in ipairs { "hold", "rest" } do
      it(("stops a %s job in %s"):format(how == "hold" and "busy" or "waiting", name), function()
        local gate = support.gate()
        assert_interrupts(support.real(), gate, function() job(gate[how]) end)
      end)
    end
  end

  -- ThreadSanitizer holds a signal back until the thread calls into the C library again.
  local it_with_prompt_signals = support.unless_under("tsan", it)

  it_with_prompt_signals("stops a loop that calls no function", function()
    local gate = support.gate()
    gate.open()
    assert_interrupts(support.real(), gate, function()
      gate.hold()
      while true do end
    end)
  end)

  it_with_prompt_signals("stops a job in os.execute", apart(function()
    local task = support.real().submit(function() os.execute "touch stuck; exec sleep 100" end)
    support.await_stuck()
    assert.is_true(task:cancel(true) and task:wait(GUARD))
  end))

  it("lets <close> handlers finish, waits included, and tells them why", function()
    local gate, store = support.gate(), support.store()
    local function closer(name)
      return setmetatable({}, { __close = function(_, why)
        for _ = 1, 10000 do end
        sched.sleep "1ms"
        store:set(name, why.kind)
      end })
    end
    assert_interrupts(support.real(), gate, function()
      local _ <close> = closer "outer"
      pcall(function()
        local _ <close> = closer "inner"
        gate.hold()
      end)
      store:set("went on", true)
    end)
    assert.same({ "cancelled", "cancelled" }, { store:get "inner", store:get "outer" })
    assert.is_nil(store:get "went on")
  end)

  it("stops a <close> handler that never ends", function()
    local gate = support.gate()
    assert_interrupts(support.real(), gate, function()
      local _ <close> = setmetatable({}, { __close = gate.rest })
      gate.rest()
    end)
  end)

  it("reaches neither a job that waits on the same worker nor the next one", function()
    local pool, gate = support.real { workers = 1 }, support.gate()
    local neighbour = pool.submit(gate.rest)
    gate.await()
    for _ = 1, 10 do
      local _, busy = support.occupy(pool)
      local following = pool.submit(function()
        for _ = 1, 10000 do end
        return "unharmed"
      end)
      busy:cancel(true)
      assert.equal("unharmed", following:get(GUARD))
    end
    gate.open()
    neighbour:get(GUARD)
  end)

  it("stops a coroutine of a job at home", script.holds_in_both [[
    local started = sched.channel()
    local task = sched.submit(function()
      coroutine.wrap(function() started:push(true); while true do sched.now() end end)()
    end, { on = "home" })
    sched.submit(function() started:pop(); task:cancel(true) end, { on = "worker" })
    assert(task:wait(60))
  ]])

  it("sets no hook until it is used", script.holds_in_both [[
    local task = sched.submit(function() return (debug.gethook()) end, { on = "home", timeout = "1h" })
    assert(task:get() == nil)
  ]])
end)

describe("a timeout", function()
  it("counts from the start of the run, and fails it", apart(function()
    local pool = support.virtual()
    local task = pool.after(10, function() pool.sleep(100) end, { name = "slow", timeout = 3 })
    assert.equal("timeout", error_of(task.get, task).kind)
    assert.same({ 13, "failed", 1 }, { pool.now(), task:state(), pool.stats().failed })
  end, function(log)
    assert.matches('task "slow" failed: the run took longer than its timeout', log)
  end))

  it("leaves alone runs that end in time, however long they take together", function()
    local pool = support.virtual()
    local task = pool.every_delay(1, function() pool.sleep(2) end, { timeout = 3, times = 10 })
    task:get()
    assert.equal(0, task:info().failures)
  end)

  it("fails a run that catches it and returns", apart(function()
    local pool = support.virtual()
    local task = pool.submit(function() return pcall(pool.sleep, 100) end, { timeout = 1 })
    assert.equal("timeout", error_of(task.get, task).kind)
  end))

  it("fails one run of a periodic task, and not the next", apart(function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool, 100, 1)
    local task = pool.every_rate(10, job, { timeout = 3 })
    pool.advance(35)
    assert.same({ 10, 20, 30 }, starts)
    assert.same({ 1, "timeout" }, { task:info().failures, task:info().last_error.kind })
  end))

  it("comes while every worker is busy, and never early", apart(function()
    local pool, gate, began = support.real(), support.gate(), sched.now()
    local tasks = {}
    local function stubborn() while true do pcall(gate.hold) end end
    for i = 1, 4 do tasks[i] = pool.submit(stubborn, { timeout = "20ms" }) end
    for _, task in ipairs(tasks) do
      assert.is_true(task:wait(GUARD))
      assert.equal("timeout", error_of(task.get, task).kind)
    end
    assert.is_true(sched.now() - began >= 0.04)
  end))

  it("stops a busy job at home, and spares the script", apart(function()
    local gate = support.gate()
    for _, job in ipairs { gate.hold, function() coroutine.wrap(gate.hold)() end } do
      local task = support.real { on = "home" }.submit(job, { timeout = "5ms" })
      assert.equal("timeout", error_of(task.get, task).kind)
    end
  end))

  it("stops a busy job at home under plain Lua", function()
    local result = command.run([[
      local sched = require "sched"
      local task = sched.submit(function()
        while true do sched.now() end
      end, { on = "home", timeout = "5ms" })
      print(select(2, pcall(task.get, task)).kind)
    ]], { lua = true })
    assert.equal("timeout\n", result.stdout)
  end)

  it("stops a coroutine whose functions were fetched before the module", function()
    local result = command.run([[
      local wrap = coroutine.wrap
      local sched = require "sched"
      local task = sched.submit(wrap(function() while true do end end), { timeout = "5ms" })
      print(select(2, pcall(task.get, task)).kind)
    ]], { lua = true })
    assert.equal("timeout\n", result.stdout)
  end)

  it("leaves a job's own debug hook working", script.holds_in_both [[
    local lines = 0
    local function count() lines = lines + 1 end
    local task = sched.submit(function()
      debug.sethook(count, "l")
      assert(debug.gethook() == count)
      while true do sched.now() end
    end, { timeout = "50ms" })
    assert(select(2, pcall(task.get, task)).kind == "timeout" and lines > 0)
  ]])

  it("is not lost, wherever in Lua's own hook code its signal comes #slow", script.holds [[
    local function spin() debug.sethook(function() end, "l"); while true do end end
    for _ = 1, 500 do
      local task = sched.submit(spin, { timeout = "500us", on = "home" })
      assert(select(2, pcall(task.get, task)).kind == "timeout")
    end
  ]])

  it("gives handlers their time, and then stops them #slow", script.holds [[
    local function spin() while true do sched.now() end end
    local handled = sched.shared "handled"
    local function handle() for _ = 1, 10000 do end handled:incr "count"; spin() end
    local function closing() local _ <close> = setmetatable({}, { __close = handle }); spin() end
    local options = { timeout = "100ms", on = "worker" }
    for _, task in ipairs {
      sched.submit(function() xpcall(spin, function() return handle() end) end, options),
      sched.submit(function() coroutine.wrap(closing)() end, options),
    } do raises("longer than its timeout", task.get, task, 60) end
    assert(handled:get "count" >= 2)
  ]])

  it("blames no C call for a run that waits for its thread #slow", function()
    local result = script.passes [[
      local task = sched.submit(function() sched.sleep "1h" end, { on = "home", timeout = "100ms" })
      repeat sched.poll() until task:state() ~= "pending"
      os.execute "sleep 3.5"
      raises("timeout", task.get, task)
    ]]
    assert.not_matches("C call", result.stderr)
  end)

  it("lets <close> handlers finish", apart(function()
    local pool, closed = support.virtual(), {}
    pool.submit(function()
      local _ <close> = setmetatable({}, { __close = function(_, why)
        pool.sleep(1)
        closed = { why.kind, pool.now() }
      end })
      pool.sleep(100)
    end, { timeout = 1 }):wait()
    assert.same({ "timeout", 2 }, closed)
  end))
end)
