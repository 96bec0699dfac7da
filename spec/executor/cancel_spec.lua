local support = require "spec.executor.support".set_up(_ENV)

describe("cancel", function()
  describe("before the start", function()
    for _, interrupt in ipairs { false, true } do
      it("succeeds once, and the job never runs, with interrupt " .. tostring(interrupt), function()
        local pool = support.virtual()
        local starts, job = support.recorder(pool)
        local task = pool.submit(job, { name = "doomed" })
        assert.is_true(task:cancel(interrupt))
        assert.is_false(task:cancel(interrupt))
        assert.equal("cancelled", task:state())
        assert.is_true(task:wait(0))
        pool.advance(10)
        assert.same({}, starts)
        local why = error_of(task.get, task)
        assert.equal("cancelled", why.kind)
        assert.equal('task "doomed" was cancelled', tostring(why))
      end)
    end

    it("frees the task's place at once, and leaves the others", function()
      local pool = support.virtual { max_pending = 3 }
      local a, b, c = pool.after(1, nothing), pool.after(2, nothing), pool.after(3, nothing)
      b:cancel()
      assert.equal(2, pool.stats().pending)
      local d = pool.after(4, nothing)
      assert.same({ a, c, d }, pool.tasks())
    end)

    it("lets go of the captures, even of the task that a worker is waiting for", function()
      local weak = setmetatable({}, { __mode = "v" })
      local function schedule(pool)
        local captured = {}
        weak[#weak + 1] = captured
        return pool.after("1h", function() return #captured end)
      end
      local tasks = { schedule(support.real()), schedule(support.real { on = "auto" }) }
      support.linger()
      for _, task in ipairs(tasks) do task:cancel() end
      eventually(function()
        collectgarbage()
        return next(weak) == nil
      end)
    end)

    it("keeps a long loop of scheduling and cancelling small", function()
      local pool = support.real { max_pending = 10 }
      collectgarbage()
      local before = collectgarbage "count"
      for _ = 1, 30000 do pool.after("1h", nothing):cancel() end
      collectgarbage()
      collectgarbage()
      assert.is_true(collectgarbage "count" - before < 1024)
      local stats = pool.stats()
      assert.same({ 0, 0, 30000 }, { stats.pending, stats.completed, stats.cancelled })
    end)

    it("happens when a <close> handle goes out of scope", function()
      local task = support.virtual().every_rate(1, nothing)
      do local _ <close> = task end
      assert.equal("cancelled", task:state())
    end)

    it("works from a job on a worker", function()
      local pool = support.real()
      local task = pool.after("1h", nothing)
      assert.is_true(pool.submit(function() return task:cancel() end):get(GUARD))
      assert.equal("cancelled", task:state())
    end)
  end)

  it("after the end fails, and the result stays", function()
    local task = support.real().submit(function() return "kept" end)
    task:wait(GUARD)
    assert.is_false(task:cancel())
    assert.is_false(task:cancel(true))
    assert.equal("kept", task:get())
  end)

  describe("during a run", function()
    it("succeeds, lets the run finish and drops its result", function()
      local pool, gate, store = support.real(), support.gate(), support.store()
      local task = pool.submit(function()
        gate.hold()
        store:set("finished", true)
        return "dropped"
      end)
      gate.await()
      assert.is_true(task:cancel())
      assert.is_false(task:cancel())
      gate.open()
      assert.is_true(task:wait(GUARD))
      assert.is_true(store:get "finished")
      assert.equal("cancelled", error_of(task.get, task).kind)
    end)

    it("releases get at once, and wait when the run has ended", function()
      local pool = support.virtual()
      local task = pool.submit(function() pool.sleep(10) end)
      pool.after(3, function() task:cancel() end)
      assert.equal("cancelled", error_of(task.get, task).kind)
      assert.equal(3, pool.now())
      assert.is_true(task:wait())
      assert.equal(10, pool.now())
    end)

    it("with an interrupt breaks off a wait, and is no failure", function()
      local pool = support.virtual()
      local task = pool.submit(function() pool.sleep(100) end)
      pool.advance(1)
      assert.is_true(task:cancel(true))
      assert.is_true(task:wait())
      assert.equal(1, pool.now())
      assert.equal(0, pool.stats().failed)
      assert.is_true(pool.run())
    end)

    it("holds whether the interrupted job returns or raises", function()
      local pool = support.virtual()
      local tasks = {
        pool.submit(function() return pcall(pool.sleep, 100) end),
        pool.submit(function()
          local _ <close> = setmetatable({}, { __close = function() error "in cleaning up" end })
          pool.sleep(100)
        end),
      }
      pool.advance(1)
      for _, task in ipairs(tasks) do assert.is_true(task:cancel(true) and task:wait(1)) end
      assert.same({ "cancelled", "cancelled" }, support.states(tasks))
    end)
  end)

  describe("of a periodic task", function()
    for when, runs in pairs { [2.5] = { 2 }, [3.5] = { 2 }, [4.5] = { 2, 4 } } do
      it("at " .. when .. " s allows no further run", function()
        local pool = support.virtual()
        local starts, job = support.recorder(pool, 1)
        local task = pool.every_rate(2, job)
        pool.advance(when)
        assert.is_true(task:cancel())
        pool.advance(20)
        assert.same(runs, starts)
      end)
    end

    it("may come from its own run, which schedules a replacement", function()
      local pool, store = support.real { on = "auto" }, support.store()
      local function tick(task)
        task:cancel()
        if store:incr "runs" < 20 then pool.every_delay("100us", tick) end
      end
      pool.every_delay("100us", tick)
      assert.is_true(pool.run())
      assert.equal(20, store:get "runs")
    end)
  end)

  it("racing the start gives each task one outcome", function()
    local pool = support.real()
    for i = 1, 500 do
      local task = pool.submit(function() return i end)
      for _ = 1, i * 4 do end
      local cancelled = task:cancel(i % 2 == 0)
      assert.is_true(task:wait(GUARD))
      assert.equal(cancelled and "cancelled" or "done", task:state())
    end
  end)
end)
