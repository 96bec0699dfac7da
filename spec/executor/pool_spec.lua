local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

local function await_workers(pool, count)
  eventually(function() return pool.stats().workers == count end)
end

local function counting_starts(store)
  return function() store:incr "starts" end
end

local function thread_name()
  local file <close> = assert(io.open "/proc/thread-self/comm")
  return file:read "l"
end

describe("the pool", function()
  it("has the documented defaults", function()
    local settings = sched.new().configure()
    assert.is_true(settings.workers >= 4)
    for name, value in pairs {
      keep_alive = math.huge, max_pending = 16000000, on_reject = "abort", on_error = "continue",
      delayed_after_shutdown = true, periodic_after_shutdown = false, precise = false,
      clock = "real", grace = 30,
    } do
      assert.equal(value, settings[name], name)
    end
    assert.is_nil(settings.memory_limit)
  end)

  it("returns its settings in a form that it accepts", function()
    local pool = support.real { keep_alive = "1m", thread_name = "crew", on_worker_start = nothing }
    local settings = pool.configure { workers = 3 }
    assert.same({ 3, 60, "crew", nothing },
      { settings.workers, settings.keep_alive, settings.thread_name, settings.on_worker_start })
    assert.same(settings, pool.configure(settings))
  end)

  it("starts threads on demand, up to its size", function()
    local pool = support.real { workers = 3 }
    assert.equal(0, pool.stats().workers)
    for busy = 1, 3 do
      support.occupy(pool)
      assert.is_true(pool.stats().workers >= busy)
    end
    local surplus = pool.submit(nothing)
    support.linger()
    assert.equal("pending", surplus:state())
    assert.equal(3, pool.stats().largest_workers)
  end)

  it("prestarts the workers that it lacks, and no more", function()
    local pool = support.real { workers = 3 }
    assert.equal(3, pool.prestart())
    assert.equal(0, pool.prestart())
    pool.configure { workers = 4 }
    assert.equal(1, pool.prestart())
    assert.equal(4, pool.stats().workers)
  end)

  it("uses next to no CPU while its workers wait", apart(function()
    local pool = support.real { workers = 16 }
    local lazy = support.real { workers = 0 }
    pool.prestart()
    pool.after("1h", nothing)
    lazy.after("1h", nothing)
    eventually(function()
      local before = os.clock()
      sched.sleep "50ms"
      return os.clock() - before < 0.005
    end)
  end))

  describe("resized", function()
    it("upwards starts what was waiting", function()
      local pool = support.real { workers = 1 }
      support.occupy(pool)
      local task = pool.submit(nothing)
      pool.configure { workers = 2 }
      assert.is_true(task:wait(GUARD))
    end)

    it("follows both ways while periodic tasks run", function()
      local pool = support.real()
      local task = pool.every_rate("1ms", nothing)
      for _, size in ipairs { 4, 2, 5, 1 } do
        pool.configure { workers = size }
        eventually(function() return pool.stats().workers <= size end)
        local gate = support.occupy(pool, size)
        await_workers(pool, size)
        gate.open()
        local runs = task:info().runs
        eventually(function() return task:info().runs > runs and #pool.tasks() == 1 end)
      end
    end)

    it("downwards disturbs no run, not even the one that asked", function()
      local pool = support.real { workers = 3 }
      local gate, first, second = support.occupy(pool, 2)
      local asker = pool.submit(function()
        pool.configure { workers = 1 }
        sched.sleep "1ms"
      end)
      asker:wait(GUARD)
      gate.open()
      local tasks = pool.all({ first, second, asker }, GUARD)
      assert.same({ "done", "done", "done" }, support.states(tasks))
      await_workers(pool, 1)
    end)

    it("downwards never falls below the new size", function()
      local pool = support.real { workers = 12 }
      pool.prestart()
      pool.configure { workers = 3 }
      await_workers(pool, 3)
      support.linger()
      assert.equal(3, pool.stats().workers)
    end)
  end)

  describe("with zero workers", function()
    it("runs tasks on one thread, which then leaves", function()
      local pool = support.real { workers = 0 }
      for _ = 1, 2 do
        assert.same({ "done", "done" }, support.states(pool.all({ nothing, nothing }, GUARD)))
        await_workers(pool, 0)
      end
      assert.equal(1, pool.stats().largest_workers)
    end)

    it("runs a task although shutdown follows at once", function()
      local pool = support.real { workers = 0 }
      local task = pool.after("1ms", nothing)
      pool.shutdown()
      assert.is_true(pool.await_termination(GUARD))
      assert.equal("done", task:state())
    end)

    it("keeps one thread for a distant task", function()
      local pool = support.real { workers = 0 }
      pool.after("1h", nothing)
      support.linger()
      assert.equal(1, pool.stats().workers)
    end)
  end)

  describe("keep_alive", function()
    it("ends idle workers, but not before its time, and they come back", function()
      local pool, began = support.real { keep_alive = "30ms" }, sched.now()
      pool.prestart()
      await_workers(pool, 0)
      assert.is_true(sched.now() - began >= 0.03)
      assert.is_true(pool.submit(nothing):wait(GUARD))
    end)

    it("is off until it is set, and then applies to workers that are idle already", function()
      local pool = support.real()
      pool.prestart()
      support.linger()
      assert.equal(2, pool.stats().workers)
      pool.configure { keep_alive = "1ms" }
      await_workers(pool, 0)
    end)

    it("spares the last worker while a task is waiting", function()
      local store = support.store()
      local pool = support.real { workers = 1, on_worker_start = counting_starts(store) }
      pool.after("1h", nothing)
      pool.configure { keep_alive = "1ms" }
      eventually(function() return store:get "starts" end)
      support.linger()
      assert.same({ 1, 1 }, { pool.stats().workers, store:get "starts" })
    end)

    it("spares a worker on which a job is waiting", function()
      local task = support.real { keep_alive = "1ms" }.submit(function()
        local before = sched.worker()
        sched.sleep "20ms"
        return before == sched.worker()
      end)
      assert.is_true(task:get(GUARD))
    end)
  end)

  describe("names its threads", function()
    for name, config in pairs {
      ["sched-1"] = {}, ["mail-1"] = { thread_name = "mail" },
      ["a-very-long-n-1"] = { thread_name = "a-very-long-name-indeed" },
    } do
      it("like " .. name .. " #linux", function()
        config.workers = 1
        assert.equal(name, support.real(config).submit(thread_name):get(GUARD))
      end)
    end
  end)

  describe("worker hooks", function()
    it("run once on each worker, before its first job and after its last", function()
      local store = support.store()
      local function note(event)
        store:update("worker " .. sched.worker(), function(log) return (log or "") .. event end)
      end
      local pool = support.real {
        on_worker_start = function(number) note("start" .. number) end,
        on_worker_stop = function(number) note("stop" .. number) end,
      }
      local gate = support.gate()
      for _ = 1, 2 do
        pool.submit(function()
          gate.hold()
          note " job "
        end)
      end
      gate.await(2)
      gate.open()
      pool.shutdown()
      assert.is_true(pool.await_termination(GUARD))
      assert.equal("start1 job stop1", store:get "worker 1")
      assert.equal("start2 job stop2", store:get "worker 2")
    end)

    it("that raise are logged, and the worker works", apart(function()
      local function fail() error "no luck" end
      local pool = support.real { workers = 1, on_worker_start = fail, on_worker_stop = fail }
      assert.is_true(pool.submit(nothing):wait(GUARD))
    end, function(log)
      assert.matches("the on_worker_start hook failed: [^\n]*no luck", log)
      assert.matches("the on_worker_stop hook failed: [^\n]*no luck", log)
    end))

    it("are refused, by name, a capture that they change", function()
      local started = 0
      local why = error_of(sched.new, { on_worker_start = function() started = started + 1 end })
      assert.matches("on_worker_start is copied to every worker, but .*started", why)
    end)
  end)
end)

describe("an independent scheduler", function()
  it("has its own workers, settings, tasks and life", function()
    local first, second = support.real { workers = 1 }, support.real { workers = 3 }
    support.occupy(first)
    assert.same({}, second.tasks())
    assert.is_true(second.submit(nothing):wait(GUARD))
    first.shutdown_now()
    assert.same({ "running", "running" }, { second.state(), sched.state() })
    assert.same({ 1, 3 }, { first.configure().workers, second.configure().workers })
  end)

  it("can be used by its own jobs without keeping them off its workers", function()
    local pool = support.real { on = "auto" }
    assert.is_number(pool.submit(function() return pool.now() and sched.worker() end):get(GUARD))
  end)

  it("has its jobs at home served by a wait on any other", function()
    local task = support.real { on = "home" }.submit(nothing)
    support.real().sleep(0)
    assert.equal("done", task:state())
  end)

  it("finishes its tasks after it is dropped", function()
    local gate = support.gate()
    local task = sched.new { on = "worker" }.submit(gate.rest)
    collectgarbage()
    support.virtual()
    gate.open()
    assert.is_true(task:wait(GUARD))
    assert.equal("done", task:state())
  end)

  it("gives its threads back when it is idle and dropped", function()
    local store = support.store()
    local function use()
      local pool = sched.new { workers = 1, on_worker_stop = function() store:incr "stopped" end }
      pool.submit(nothing, { on = "worker" }):wait(GUARD)
    end
    for _ = 1, 10 do use() end
    eventually(function()
      collectgarbage()
      sched.new()
      return store:get "stopped" == 10
    end)
  end)

  it("is not what requiring the module again gives", apart(function()
    local task = sched.after("1h", nothing)
    package.loaded.sched = nil
    local again = require "sched"
    local tasks = again.tasks()
    task:cancel()
    assert.same({ task }, tasks)
  end))
end)
