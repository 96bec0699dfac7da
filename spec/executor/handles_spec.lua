local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

describe("a task's handle", function()
  describe("get", function()
    it("gives every return value, as often as asked", function()
      for _, pool in ipairs { support.virtual(), support.real() } do
        local task = pool.submit(function() return 1, nil, "a\0b", { 2.5 }, nil end)
        for _ = 1, 2 do
          assert.same({ 1, nil, "a\0b", { 2.5 }, n = 5 }, table.pack(task:get(GUARD)))
        end
        assert.equal(select(4, task:get()), (select(4, task:get())))
      end
    end)

    it("gives no value for a job that returns none", function()
      assert.equal(0, select("#", support.real().submit(nothing):get(GUARD)))
    end)

    it("raises the very value that the job raised", apart(function()
      local problem = { code = 404 }
      for _, pool in ipairs { support.virtual(), support.real() } do
        local task = pool.submit(function() error(problem) end)
        for _ = 1, 2 do assert.equal(problem, error_of(task.get, task, GUARD)) end
        assert.equal("failed", task:state())
        assert.is_false(task:cancel())
        for _, value in ipairs { "text", 42, false } do
          task = pool.submit(function() error(value, 0) end)
          assert.equal(value, error_of(task.get, task, GUARD))
        end
      end
    end))

    it("times out after its timeout, and leaves the task alone", function()
      local pool = support.virtual()
      local task = pool.after(10, function() return "late" end, { name = "slow" })
      local why = error_of(task.get, task, 3)
      assert.equal("timeout", why.kind)
      assert.equal('timed out waiting for task "slow"', tostring(why))
      assert.equal(3, pool.now())
      assert.equal("late", task:get())
    end)

    it("never times out early on the real clock", function()
      local task, began = support.real().after("1h", nothing), sched.now()
      assert.equal("timeout", error_of(task.get, task, "10ms").kind)
      assert.is_true(sched.now() - began >= 0.01)
    end)

    it("never times out once the task says that it is done", function()
      local pool = support.real()
      for i = 1, 200 do
        local task = pool.submit(function() return i end)
        repeat until task:state() == "done"
        assert.equal(i, task:get(0))
      end
    end)

    it("wakes every waiter, timed or not", function()
      local pool, gate, waiters = support.real(), support.gate(), {}
      local task = pool.submit(function()
        gate.rest()
        return "news"
      end)
      for i = 1, 10 do
        waiters[i] = pool.submit(function() return task:get(i % 2 == 0 and GUARD or nil) end)
      end
      eventually(function() return pool.stats().active == 11 end)
      gate.open()
      for _, waiter in ipairs(waiters) do assert.equal("news", waiter:get(GUARD)) end
    end)

    it("can be interrupted without harm to the task", function()
      local pool = support.virtual()
      local task = pool.after(10, function() return "unharmed" end)
      local during = pool.submit(function() task:get() end)
      local before = pool.submit(function(self)
        self:cancel(true)
        task:get()
      end)
      pool.advance(1)
      during:cancel(true)
      assert.is_true(during:wait(1) and before:wait(1))
      assert.equal("unharmed", task:get())
    end)

    it("lets a job wait for its own children on a single worker", function()
      local pool = support.real { workers = 1, on = "auto" }
      local task = pool.submit(function()
        return pool.submit(function() return 20 end):get() + 1
      end)
      assert.equal(21, task:get(GUARD))
    end)

    it("refuses to let a job wait for itself", function()
      local task = support.virtual().submit(function(self) return error_of(self.get, self) end)
      assert.matches("would wait for itself", task:get())
    end)
  end)

  describe("state", function()
    it("goes from pending through running to done, and stays", function()
      local pool = support.virtual()
      local task = pool.after(1, function() pool.sleep(1) end)
      assert.equal("pending", task:state())
      assert.is_false(task:wait(1))
      assert.equal("running", task:state())
      assert.is_true(task:wait(1))
      for _, method in ipairs { "cancel", "pause", "resume", "trigger", "reschedule" } do
        assert.is_false(task[method](task, 1))
      end
      pool.advance(10)
      assert.equal("done", task:state())
      assert.equal(1, task:info().runs)
    end)

    it("is pending again after a periodic run, whose result is not kept", function()
      local pool = support.virtual()
      local task = pool.every_rate(1, function() return "ignored" end, { times = 3 })
      pool.advance(2)
      assert.equal("pending", task:state())
      assert.equal("timeout", error_of(task.get, task, 0).kind)
      assert.equal(0, select("#", task:get()))
      assert.equal("done", task:state())
    end)
  end)

  describe("info", function()
    it("describes a periodic task", function()
      local pool = support.virtual()
      local task = pool.every_delay(1, 2, nothing, { name = "tick" })
      pool.advance(4)
      assert.same({
        name = "tick", kind = "every_delay", period = 2, state = "pending", due = 5,
        runs = 2, failures = 0, missed = 0, attempt = 1, placement = "home", reason = "the clock is virtual",
      }, task:info())
    end)

    it("has no period for a one-shot, and no deadline once it has ended", function()
      local task = support.real().submit(nothing, { name = "once" })
      task:wait(GUARD)
      assert.same({
        name = "once", kind = "after", state = "done", runs = 1, failures = 0, missed = 0, attempt = 1,
        placement = "any",
      }, task:info())
    end)

    it("keeps the kind of an ended `at`, and its missed run", function()
      local pool = support.virtual()
      local ran = pool.at(10, nothing)
      local skipped = pool.at(3600, nothing, { missed = "skip" })
      pool.advance(10)
      pool.set_time(86400)
      pool.advance(0)
      assert.same({ "at", "done", 0 }, { ran:info().kind, ran:state(), ran:info().missed })
      assert.same({ "at", "cancelled", 1 }, { skipped:info().kind, skipped:state(), skipped:info().missed })
    end)

    it("keeps the error of an interrupted run", function()
      local pool = support.virtual()
      local task = pool.submit(function() pool.sleep(10) end)
      pool.advance(1)
      task:cancel(true)
      pool.advance(1)
      assert.equal("cancelled", task:info().last_error.kind)
    end)

    it("names a task after the place where its function is defined", function()
      local pool = support.virtual()
      for _, file in ipairs { "jobs.lua", "other.lua" } do
        local job = load("\n\nreturn function() end", "@" .. file)()
        assert.equal(file .. ":3", pool.submit(job):info().name)
      end
    end)
  end)

  it("is the job's argument, and equal wherever it has been", function()
    local pool = support.real()
    local task = pool.submit(function(self) return self end)
    assert.equal(task, task:get(GUARD))
    assert.equal(task, pool.submit(function() return task end):get(GUARD))
    assert.not_equal(task, pool.submit(nothing))
  end)

  it("prints its name and state", apart(function()
    local pool, named = support.virtual(), { name = "job" }
    local waiting, cancelled = pool.after(9, nothing, named), pool.after(9, nothing, named)
    local done, failed = pool.submit(nothing, named), pool.submit(error, named)
    cancelled:cancel()
    pool.advance(0)
    assert.equal('task "job" (pending)', tostring(waiting))
    assert.equal('task "job" (cancelled)', tostring(cancelled))
    assert.equal('task "job" (done)', tostring(done))
    assert.equal('task "job" (failed)', tostring(failed))
  end))

  it("lets go of the job once the task has ended", function()
    local pool, weak = support.virtual(), setmetatable({}, { __mode = "v" })
    local function submit()
      local captured = {}
      weak[1] = captured
      return pool.submit(function() return #captured end)
    end
    local task = submit()
    task:wait()
    collectgarbage()
    collectgarbage()
    assert.is_nil(weak[1])
    assert.equal(0, task:get())
  end)
end)
