local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

describe("shutting down", function()
  describe("in order", function()
    it("goes from running through shutdown to terminated", function()
      local pool = support.real()
      local gate, task = support.occupy(pool)
      assert.equal("running", pool.state())
      pool.shutdown()
      pool.shutdown()
      assert.is_false(pool.await_termination "10ms")
      assert.equal("shutdown", pool.state())
      gate.open()
      assert.is_true(pool.await_termination(GUARD))
      assert.equal("terminated", pool.state())
      assert.equal("done", task:state())
    end)

    it("terminates an unused scheduler at once", function()
      local pool = support.real()
      pool.shutdown()
      assert.equal("terminated", pool.state())
    end)

    it("cancels periodic tasks at once, and still runs delayed one-shots", function()
      local pool = support.virtual()
      local tasks = {
        pool.after(5, nothing), pool.every_rate(1, nothing), pool.every_delay(1, nothing),
      }
      pool.shutdown()
      assert.same({ "pending", "cancelled", "cancelled" }, support.states(tasks))
      assert.is_true(pool.await_termination())
      assert.equal(5, pool.now())
      assert.same({ "done", "cancelled", "cancelled" }, support.states(tasks))
      assert.same({}, pool.tasks())
    end)

    it("cancels a periodic task in mid-run when that run ends", function()
      local pool = support.virtual()
      local task = pool.every_rate(0, 1, function() pool.sleep(5) end)
      pool.advance(1)
      pool.shutdown()
      assert.equal("running", task:state())
      assert.is_true(pool.await_termination())
      assert.same({ 5, "cancelled", 1 }, { pool.now(), task:state(), task:info().runs })
    end)

    it("runs only the one-shots that are due without delayed_after_shutdown", function()
      local pool = support.virtual { delayed_after_shutdown = false }
      local tasks = { pool.submit(nothing), pool.after(5, nothing) }
      pool.shutdown()
      assert.is_true(pool.await_termination())
      assert.same({ "done", "cancelled" }, support.states(tasks))
    end)

    it("keeps periodic tasks until they end with periodic_after_shutdown", apart(function()
      local pool = support.virtual { periodic_after_shutdown = true }
      local steady = pool.every_rate(1, nothing)
      local failing = pool.every_delay(3, error, { on_error = "stop" })
      pool.shutdown()
      assert.is_false(pool.await_termination(10))
      assert.equal(10, steady:info().runs)
      assert.equal("failed", failing:state())
      steady:cancel()
      assert.is_true(pool.await_termination(0))
    end))

    it("sweeps at once when a policy is turned off afterwards", function()
      local pool = support.virtual { periodic_after_shutdown = true }
      local tasks = { pool.after(5, nothing), pool.every_rate(1, nothing) }
      pool.shutdown()
      pool.configure { periodic_after_shutdown = false }
      assert.same({ "pending", "cancelled" }, support.states(tasks))
      pool.configure { delayed_after_shutdown = false }
      assert.same({ "cancelled", "cancelled" }, support.states(tasks))
      assert.equal("terminated", pool.state())
    end)

    it("is not held up by a one-shot that is cancelled afterwards", function()
      local pool = support.real()
      local task = pool.after("1 week", nothing)
      pool.shutdown()
      task:cancel()
      assert.is_true(pool.await_termination(GUARD))
    end)

    it("cancels a paused task, which would never end", function()
      local pool = support.virtual()
      local task = pool.after(1, nothing)
      task:pause()
      pool.shutdown()
      assert.equal("cancelled", task:state())
    end)

    it("leaves no worker, no run and no task", function()
      local pool = support.real()
      for i = 1, 50 do pool.after(i / 10000, nothing) end
      pool.shutdown()
      assert.is_true(pool.await_termination(GUARD))
      local stats = pool.stats()
      assert.same({ 0, 0, 0, 50 }, { stats.workers, stats.active, stats.pending, stats.completed })
      assert.is_true(pool.await_termination(0))
    end)
  end)

  describe("now", function()
    it("cancels and returns the waiting tasks of every kind, in the order scheduled", function()
      local pool = support.real { workers = 1 }
      support.occupy(pool)
      local waiting = {
        pool.after("2h", nothing), pool.every_rate("1h", nothing), pool.submit(nothing),
        pool.every_delay("3h", nothing), pool.submit(nothing, { on = "home" }),
      }
      assert.same(waiting, pool.shutdown_now())
      for _, task in ipairs(waiting) do
        assert.equal("cancelled", error_of(task.get, task, 0).kind)
      end
      assert.equal(0, pool.stats().pending)
      assert.same({}, pool.shutdown_now())
    end)

    it("interrupts runs, busy or waiting, and counts them as completed", function()
      local pool, gate = support.real(), support.gate()
      local resting = pool.submit(gate.rest)
      gate.await()
      local _, first, second = support.occupy(pool, 2)
      assert.same({}, pool.shutdown_now())
      assert.is_true(pool.await_termination(GUARD))
      assert.same({ "cancelled", "cancelled", "cancelled" },
        support.states { resting, first, second })
      assert.equal(3, pool.stats().completed)
    end)

    it("may follow an orderly shutdown", function()
      local pool = support.real()
      local task = pool.after("1h", nothing)
      pool.shutdown()
      assert.same({ task }, pool.shutdown_now())
      assert.is_true(pool.await_termination(GUARD))
    end)

    it("spares the job that asked for it", function()
      local pool = support.real()
      pool.after("1h", nothing)
      assert.equal(1, pool.submit(function() return #pool.shutdown_now() end):get(GUARD))
    end)

    it("ends, rejecting or stopping each task, while jobs are scheduling", function()
      for round = 1, 20 do
        local pool = support.real()
        local function breed() pcall(pool.submit, breed) end
        for _ = 1, 4 do pool.submit(breed) end
        eventually(function() return pool.stats().completed >= round end)
        pool.shutdown_now()
        assert.is_true(pool.await_termination(GUARD))
        assert.same({}, pool.tasks())
      end
    end)

    it("waits for a run that is inside a C call", apart(function()
      local pool = support.real()
      local task = pool.submit(support.stick)
      support.await_stuck()
      pool.shutdown_now()
      assert.equal("cancelled", task:state())
      assert.is_false(pool.await_termination "20ms")
      io.open("release", "w"):close()
      assert.is_true(pool.await_termination(GUARD))
    end))
  end)

  for _, how in ipairs { "shutdown", "shutdown_now" } do
    it("by " .. how .. " from a job ends run", function()
      local pool = support.real()
      pool.every_rate("1h", nothing)
      local shut_down = pool[how]
      pool.submit(function() shut_down() end)
      assert.is_true(pool.run())
      assert.equal("terminated", pool.state())
    end)
  end

  describe("await_termination", function()
    it("waits its full time on a running scheduler, and returns false", function()
      local pool = support.virtual()
      assert.is_false(pool.await_termination(7))
      assert.equal(7, pool.now())
      local began = sched.now()
      assert.is_false(support.real().await_termination "10ms")
      assert.is_true(sched.now() - began >= 0.01)
    end)

    it("works in a job of another scheduler", function()
      local pool = support.real()
      local waiter = support.real().submit(function() return pool.await_termination(GUARD) end)
      pool.after("5ms", nothing)
      pool.shutdown()
      assert.is_true(waiter:get(GUARD))
    end)
  end)
end)
