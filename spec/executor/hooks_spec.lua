local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

describe("the hook", function()
  describe("decorate", function()
    it("is called once, at the call, and its wrapper serves every run", function()
      local seen, runs = {}, 0
      local pool = support.virtual {
        decorate = function(fn, options)
          seen[#seen + 1] = { fn, options }
          return function(task)
            runs = runs + 1
            return fn(task)
          end
        end,
      }
      pool.every_rate(1, nothing, { name = "tick" })
      pool.after(9, nothing)
      assert.same({ { nothing, { name = "tick" } }, { nothing, {} } }, seen)
      pool.advance(3)
      assert.same({ 2, 3 }, { #seen, runs })
    end)

    it("can set and remove options, and leaves the caller's table alone", function()
      local pool = support.virtual {
        decorate = function(fn, options)
          options.name, options.times, options.jitter = options.name .. "!", 2, nil
          return fn
        end,
      }
      local starts, job = support.recorder(pool)
      local options = { name = "tick", jitter = 100 }
      local tasks = { pool.every_rate(1, job, options), pool.every_delay(5, job, options) }
      pool.run()
      assert.same({ 1, 2, 5, 10 }, starts)
      assert.same({ "tick!", "tick!" }, { tasks[1]:info().name, tasks[2]:info().name })
      assert.same({ name = "tick", jitter = 100 }, options)
    end)

    it("can give options to a call that had none, and has them checked", apart(function()
      local timeout = 1
      local pool = support.virtual { decorate = function(fn, options) options.timeout = timeout return fn end }
      local function slow() pool.sleep(10) end
      for _, task in ipairs { pool.submit(slow), pool.at(0, slow), pool.all({ slow })[1] } do
        assert.equal("timeout", error_of(task.get, task).kind)
      end
      timeout = "soon"
      assert.matches("timeout", error_of(pool.submit, slow))
    end))

    it("leaves results, names and interrupts working on a worker", function()
      local pool = support.real {
        decorate = function(fn) return function(task) return "wrapped", fn(task) end end,
      }
      local task = pool.submit(load("return function() return 7 end", "@jobs.lua")())
      assert.same({ "wrapped", 7 }, { task:get(GUARD) })
      assert.equal("jobs.lua:1", task:info().name)
      local _, busy = support.occupy(pool)
      assert.is_true(busy:cancel(true) and busy:wait(GUARD))
    end)

    it("wraps the tasks that a job schedules", function()
      local pool = support.real {
        on = "auto",
        decorate = function(fn) return function(task) return "(" .. fn(task) .. ")" end end,
      }
      local task = pool.submit(function() return pool.submit(function() return "x" end):get() end)
      assert.equal("((x))", task:get(GUARD))
    end)

    it("must return a function, or nothing is scheduled", function()
      local pool = support.virtual { decorate = nothing }
      assert.matches("what decorate returns must be a function", error_of(pool.submit, nothing))
      assert.same({}, pool.tasks())
    end)
  end)

  describe("before_run", function()
    it("and after_run surround each run", function()
      local store = support.store()
      local function note(event)
        store:update("log", function(log) return (log or "") .. event end)
      end
      local pool = support.virtual {
        before_run = function(task) note("<" .. task:info().name) end,
        after_run = function(task) note(task:info().name .. ">") end,
      }
      pool.every_rate(1, function() note " run " end, { name = "t" })
      pool.advance(2)
      assert.equal("<t run t><t run t>", store:get "log")
    end)

    it("runs on the job's worker", function()
      local store = support.store()
      local pool = support.real { before_run = function() store:set("on", sched.worker()) end }
      local worker = pool.submit(function() return sched.worker() end):get(GUARD)
      assert.equal(worker, store:get "on")
    end)

    it("fails the run by raising: the job and after_run are skipped", apart(function()
      local store, after = support.store(), {}
      local pool = support.real {
        workers = 1,
        before_run = function(task) if task:info().name == "barred" then error("no", 0) end end,
        after_run = function(task) after[#after + 1] = task:info().name end,
      }
      local barred = pool.submit(function() store:set("ran", true) end, { name = "barred" })
      pool.submit(nothing, { name = "next" })
      pool.run()
      assert.equal("no", error_of(barred.get, barred))
      assert.is_nil(store:get "ran")
      assert.same({ "next" }, after)
    end))
  end)

  describe("after_run", function()
    it("is told of each run once, in the script's state, with the outcome", apart(function()
      local seen, problem = {}, { code = 7 }
      local pool = support.real {
        after_run = function(task, why)
          local name = task:info().name
          seen[name] = { task:state(), why, again = seen[name], worker = sched.worker() }
        end,
      }
      local gate = support.gate()
      pool.submit(nothing, { name = "good" })
      pool.submit(function() error(problem) end, { name = "bad" })
      local stopped = pool.submit(gate.hold, { name = "stopped" })
      gate.await()
      stopped:cancel(true)
      pool.run()
      assert.same({
        good = { "done" },
        bad = { "failed", problem },
        stopped = { "cancelled", { kind = "cancelled", message = "interrupted" } },
      }, seen)
    end))

    it("gets the very value that the job raised", apart(function()
      local problem, originals = {}, {}
      local pool = support.real {
        after_run = function(task, why) originals[task:info().name] = why == problem end,
      }
      local function fail() error(problem) end
      for _, on in ipairs { "home", "worker" } do
        pool.submit(fail, { name = on, on = on })
        pool.every_rate("1ms", fail, { name = "periodic " .. on, on = on, times = 1 })
      end
      collectgarbage()
      pool.run()
      assert.same({
        home = true, worker = true, ["periodic home"] = true, ["periodic worker"] = true,
      }, originals)
    end))

    it("is not called for a task that never ran", function()
      local calls = 0
      local pool = support.virtual { after_run = function() calls = calls + 1 end }
      pool.after(1, nothing):cancel()
      pool.advance(2)
      assert.equal(0, calls)
    end)

    it("harms no task by raising", apart(function()
      local pool = support.virtual { after_run = function() error "bad hook" end }
      local task = pool.every_rate(1, nothing, { times = 2, on_error = "stop" })
      assert.is_true(pool.run())
      assert.equal("done", task:state())
    end, function(log)
      assert.equal(2, support.count(log, "the after_run hook failed: [^\n]*bad hook"))
    end))

    it("is removed by false", function()
      local calls = 0
      local pool = support.virtual { after_run = function() calls = calls + 1 end }
      pool.every_rate(1, nothing)
      pool.advance(2)
      assert.is_nil(pool.configure { after_run = false }.after_run)
      pool.advance(2)
      assert.equal(2, calls)
    end)
  end)

  describe("on_failure", function()
    it("hears of each failed occurrence, once its attempts are used up", apart(function()
      local seen, pool = {}
      pool = support.virtual {
        on_failure = function(task, why)
          seen[#seen + 1] = ("%d %s %s"):format(pool.now(), task:info().name, why.kind or why)
        end,
      }
      local function fail() error("bad", 0) end
      pool.submit(nothing)
      pool.submit(fail, { name = "retried", retry = { attempts = 2, delay = 1 } })
      pool.every_rate(2, fail, { name = "periodic", times = 2 })
      pool.submit(function() pool.sleep(9) end, { name = "slow", timeout = 5 })
      pool.run()
      assert.same({ "1 retried bad", "2 periodic bad", "4 periodic bad", "5 slow timeout" }, seen)
    end))
  end)

  describe("on_terminated", function()
    local function watched()
      local states, pool = {}
      pool = support.real { on_terminated = function() states[#states + 1] = pool.state() end }
      return pool, states
    end

    it("runs once, after the last task and before the state says terminated", function()
      local pool, states = watched()
      local gate = support.occupy(pool)
      pool.shutdown()
      support.linger()
      assert.same({}, states)
      gate.open()
      assert.is_true(pool.await_termination(GUARD))
      assert.same({ "shutdown" }, states)
      pool.shutdown_now()
      pool.sleep(0)
      assert.same({ "shutdown" }, states)
    end)

    it("has run when the shutdown of an unused scheduler returns", function()
      local pool, states = watched()
      pool.shutdown()
      assert.same({ "shutdown" }, states)
      assert.equal("terminated", pool.state())
    end)

    it("does not prevent termination by raising", apart(function()
      local pool = support.real { on_terminated = error }
      pool.shutdown()
      assert.equal("terminated", pool.state())
    end, function(log) assert.matches("the on_terminated hook failed", log) end))
  end)
end)
