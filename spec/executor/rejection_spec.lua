local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

local function submissions(pool, job)
  return {
    function() return pool.submit(job) end,
    function() return pool.after(1, job) end,
    function() return pool.every_rate(1, job) end,
    function() return pool.every_delay(1, job) end,
  }
end

describe("rejection", function()
  for _, how in ipairs { "shutdown", "shutdown_now" } do
    it("raises from every call after " .. how .. ", before and after termination", function()
      local pool = support.virtual()
      pool.submit(function() pool.sleep(5) end)
      pool.advance(1)
      pool[how]()
      for _, state in ipairs { "shutdown", "terminated" } do
        assert.equal(state, pool.state())
        for _, submit in ipairs(submissions(pool, nothing)) do
          assert.matches("was rejected: the scheduler is shut down", error_of(submit))
        end
        assert.matches("was rejected", error_of(pool.all, { nothing }))
        assert.matches("was rejected", error_of(pool.any, { nothing }))
        pool.await_termination()
      end
    end)
  end

  for _, policy in ipairs { "caller_runs", "discard", "discard_oldest" } do
    it("by " .. policy .. " after shutdown cancels the new task and no other", function()
      local pool = support.virtual { on_reject = policy }
      local starts, job = support.recorder(pool)
      local old = pool.after(5, nothing)
      pool.shutdown()
      for _, submit in ipairs(submissions(pool, job)) do
        assert.equal("cancelled", submit():state())
      end
      pool.await_termination()
      assert.same({}, starts)
      assert.equal("done", old:state())
    end)
  end

  describe("past max_pending", function()
    local function full(policy)
      local pool = support.virtual { max_pending = 2, on_reject = policy }
      return pool, pool.after(9, nothing), pool.after(5, nothing)
    end

    it("raises by default, and changes only the count of rejections", function()
      local pool, first, second = full()
      local expected = pool.stats()
      expected.rejected = 1
      assert.matches('task "extra" was rejected: the scheduler holds max_pending tasks',
        error_of(pool.submit, nothing, { name = "extra" }))
      assert.same(expected, pool.stats())
      assert.same({ first, second }, pool.tasks())
    end)

    it("ends when a task has ended, or the limit is raised", function()
      local pool = full()
      error_of(pool.after, 9, nothing)
      pool.advance(5)
      pool.after(9, nothing)
      error_of(pool.after, 9, nothing)
      pool.configure { max_pending = 3 }
      pool.after(9, nothing)
    end)

    it("by discard gives a cancelled task, so that no waiter hangs", function()
      local pool, first, second = full "discard"
      local task = pool.submit(nothing)
      assert.equal("cancelled", error_of(task.get, task).kind)
      assert.is_true(task:wait(0))
      assert.same({ first, second }, pool.tasks())
    end)

    it("by discard_oldest cancels the task that is due first", function()
      local pool, later, sooner = full "discard_oldest"
      local task = pool.after(1, nothing)
      assert.equal("cancelled", error_of(sooner.get, sooner).kind)
      assert.same({ later, task }, pool.tasks())
    end)

    it("by discard_oldest drops the new task if every other is running", function()
      local pool = support.real { max_pending = 1, on_reject = "discard_oldest" }
      local _, running = support.occupy(pool)
      assert.same({ "running", "cancelled" }, support.states { running, pool.submit(nothing) })
    end)

    it("by caller_runs runs the job in the script before the call returns", function()
      local pool = support.real { max_pending = 1, on_reject = "caller_runs" }
      pool.after("1h", nothing)
      local task = pool.submit(function() return sched.worker() or "script" end)
      assert.equal("done", task:state())
      assert.equal("script", task:get())
    end)

    it("by caller_runs uses the worker of a job that is the caller", function()
      local pool = support.real { max_pending = 1, on_reject = "caller_runs" }
      local task = pool.submit(function()
        return sched.worker() == pool.submit(function() return sched.worker() end):get(0)
      end)
      assert.is_true(task:get(GUARD))
    end)

    it("by caller_runs runs a periodic task once, at once", function()
      local pool = full "caller_runs"
      local starts, job = support.recorder(pool)
      assert.equal("done", pool.every_rate(3, job):state())
      pool.advance(10)
      assert.same({ 0 }, starts)
    end)

    it("by caller_runs leaves an error on the task", apart(function()
      local pool = support.virtual { max_pending = 1, on_reject = "caller_runs" }
      pool.after(1, nothing)
      local task = pool.submit(function() error("bad", 0) end)
      assert.equal("bad", error_of(task.get, task))
    end))
  end)

  describe("by a function", function()
    it("calls it once with the task and the scheduler, and returns that task", function()
      local calls = {}
      local pool = support.virtual { on_reject = function(...) calls[#calls + 1] = { ... } end }
      pool.shutdown()
      for i, submit in ipairs(submissions(pool, nothing)) do
        local task = submit()
        assert.equal(i, #calls)
        assert.equal(task, calls[i][1])
        assert.equal(pool, calls[i][2])
        assert.equal("cancelled", task:state())
      end
    end)

    it("calls it for a task that a job schedules", function()
      local store = support.store()
      local pool = support.real {
        max_pending = 1, on = "auto", on_reject = function() store:incr "calls" end,
      }
      pool.submit(function() pool.submit(nothing) end):get(GUARD)
      assert.equal(1, store:get "calls")
    end)

    it("passes its error to the caller", function()
      local pool = support.virtual { on_reject = function() error("busy", 0) end }
      pool.shutdown()
      assert.equal("busy", error_of(pool.submit, nothing))
    end)

    it("can be read, and replaced by a named policy", function()
      local pool = support.virtual { on_reject = nothing }
      assert.equal(nothing, pool.configure().on_reject)
      assert.equal("abort", pool.configure { on_reject = "abort" }.on_reject)
      pool.shutdown()
      assert.matches("was rejected", error_of(pool.submit, nothing))
    end)
  end)
end)
