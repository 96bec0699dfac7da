local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

describe("scheduling", function()
  describe("a one-shot", function()
    it("is due at once when submitted", function()
      local pool = support.virtual()
      local task = pool.submit(nothing)
      assert.equal(pool.now(), task:info().due)
      pool.advance(0)
      assert.equal("done", task:state())
    end)

    it("runs once, at its deadline and not a nanosecond before", function()
      local pool = support.virtual()
      local starts, job = support.recorder(pool)
      pool.after(2, job)
      pool.advance "1s 999999999ns"
      assert.same({}, starts)
      pool.advance "1h"
      assert.same({ 2 }, starts)
    end)

    it("takes a negative delay as now, behind what is due already", function()
      local pool, order = support.virtual(), {}
      pool.advance(100)
      local function note(name) return function() order[#order + 1] = name end end
      pool.submit(note "first")
      pool.after(-50, note "second")
      pool.every_rate(-math.huge, 1, note "third")
      pool.every_delay("-1h", 1, note "fourth")
      pool.advance(0)
      assert.same({ "first", "second", "third", "fourth" }, order)
    end)

    it("runs although its handle was dropped", function()
      local pool = support.virtual()
      local starts, job = support.recorder(pool)
      pool.after(1, job)
      collectgarbage()
      collectgarbage()
      pool.advance(1)
      assert.same({ 1 }, starts)
    end)

    it("may be a callable table", function()
      local job = setmetatable({ answer = 42 }, { __call = function(self) return self.answer end })
      assert.equal(42, support.real().submit(job):get(GUARD))
    end)
  end)

  describe("a periodic task", function()
    for _, every in ipairs { "every_rate", "every_delay" } do
      it("from " .. every .. " waits one period first, or the initial delay", function()
        local pool = support.virtual()
        local plain, plain_job = support.recorder(pool)
        local delayed, delayed_job = support.recorder(pool)
        pool[every](3, plain_job)
        pool[every](1, 3, delayed_job)
        pool.advance(9)
        assert.same({ 3, 6, 9 }, plain)
        assert.same({ 1, 4, 7 }, delayed)
      end)

      it("from " .. every .. " may have a period of one nanosecond", function()
        local task = support.real()[every]("1ns", nothing, { times = 100 })
        assert.is_true(task:wait(GUARD))
        assert.equal("done", task:state())
        assert.equal(100, task:info().runs)
      end)
    end

    it("keeps a fixed rate whatever its runs take", function()
      local pool = support.virtual()
      local starts, job = support.recorder(pool, 1, 0.25, 1.5)
      pool.every_rate(0, 2, job, { times = 8 }):wait()
      assert.same({ 0, 2, 4, 6, 8, 10, 12, 14 }, starts)
    end)

    it("does not drift in ten thousand runs", function()
      local pool = support.virtual()
      pool.every_rate(0.1, nothing, { times = 10000 }):wait()
      assert.equal(1000, pool.now())
    end)

    it("starts runs back to back when they outlast a fixed rate", function()
      local pool = support.virtual()
      local starts, job = support.recorder(pool, 5)
      pool.every_rate(0, 2, job)
      pool.advance(15)
      assert.same({ 0, 5, 10, 15 }, starts)
    end)

    it("counts a fixed delay from the end of each run", function()
      local pool = support.virtual()
      local starts, job = support.recorder(pool, 5)
      pool.every_delay(0, 2, job)
      pool.advance(15)
      assert.same({ 0, 7, 14 }, starts)
    end)
  end)

  describe("equal deadlines", function()
    it("start in the order scheduled, which a periodic task keeps for life", function()
      local pool, order = support.virtual(), {}
      local function note(name) return function() order[#order + 1] = name end end
      pool.after(3, note "a")
      pool.every_rate(1, note "R")
      pool.after(3, note "b")
      pool.after(2, note "c")
      pool.advance(3)
      assert.equal("RRcaRb", table.concat(order))
    end)

    it("start in the order submitted on one worker", function()
      local pool, store, tasks = support.real { workers = 1 }, support.store(), {}
      local gate = support.occupy(pool)
      for i = 1, 100 do tasks[i] = pool.submit(function() return store:incr "turn" end) end
      gate.open()
      for i, task in ipairs(tasks) do assert.equal(i, task:get(GUARD)) end
    end)
  end)

  describe("on workers", function()
    for _, precise in ipairs { false, true } do
      it("starts nothing early with precise = " .. tostring(precise), function()
        local pool, tasks = support.real { precise = precise }, {}
        for i = 1, 30 do
          local earliest = pool.now() + i / 2000
          tasks[i] = pool.after(i / 2000, function() return sched.now() - earliest end)
        end
        for _, task in ipairs(tasks) do assert.is_true(task:get(GUARD) >= 0) end
      end)
    end

    it("never overlaps the runs of one task, even while they wait", function()
      local store = support.store()
      local task = support.real { workers = 4 }.every_rate("1us", function()
        if store:incr "inside" > 1 then store:set("overlapped", true) end
        sched.sleep "200us"
        store:incr("inside", -1)
      end, { times = 30 })
      assert.is_true(task:wait(GUARD))
      assert.is_nil(store:get "overlapped")
    end)

    it("does not keep a job behind a blocked one while a worker is free", function()
      local pool = support.real()
      local _, blocked = support.occupy(pool)
      assert.is_true(pool.after("1ms", nothing):wait(GUARD))
      assert.equal("running", blocked:state())
    end)

    it("does not keep io.popen behind another job's blocked pipe", support.apart(function()
      local pool = support.real()
      pool.submit(support.stick)
      support.await_stuck()
      local task = pool.submit(function() return io.popen "true":close() end)
      local ended = task:wait(GUARD / 6)
      os.execute "touch release"
      assert.is_true(ended)
    end))

    it("gives a waiting job's worker to other jobs", function()
      local pool, gate = support.real { workers = 1 }, support.gate()
      local resting = pool.submit(gate.rest)
      gate.await()
      pool.submit(gate.open)
      assert.is_true(resting:wait(GUARD))
    end)

    it("numbers the workers, and not the script", function()
      local pool = support.real { workers = 1 }
      local function where() return sched.worker() end
      assert.equal(1, pool.submit(where):get(GUARD))
      assert.is_nil(pool.submit(where, { on = "home" }):get(GUARD))
      assert.is_nil(where())
    end)
  end)

  describe("poll", function()
    it("runs what is due at home, and waits for nothing else", function()
      local pool = support.real { on = "home" }
      local tasks = { pool.submit(nothing), pool.after("1h", nothing) }
      assert.same({ "pending", "pending" }, support.states(tasks))
      pool.poll()
      assert.same({ "done", "pending" }, support.states(tasks))
    end)

    it("returns although a task is always behind", function()
      local pool = support.real { on = "home" }
      local task = pool.every_rate(0, "1ns", nothing)
      pool.poll()
      assert.is_true(task:info().runs >= 1)
    end)

    it("starts no more runs once its budget is spent", function()
      local pool = support.real { on = "home" }
      local tasks = { pool.submit(nothing), pool.submit(nothing) }
      pool.poll(0)
      assert.equal("pending", tasks[2]:state())
    end)
  end)

  describe("a duration", function()
    for duration, seconds in pairs {
      [0.25] = 0.25, [3] = 3, ["250us"] = 0.00025, ["500ms"] = 0.5, ["1.5s"] = 1.5,
      ["5 min"] = 300, ["1h30m"] = 5400, ["2 Days"] = 172800, ["30"] = 30, [" 1 week\n"] = 604800,
    } do
      it(("of %s is %s seconds"):format(tostring(duration):match "%S.*%S" or duration, seconds),
        function()
          assert.near(seconds, support.virtual().after(duration, nothing):info().due, 1e-10)
        end)
    end

    it("too small to count is still more than zero", function()
      assert.near(1e-9, support.virtual().every_rate(1e-30, nothing):info().period, 1e-12)
    end)
  end)

  it("tells the wall-clock time in epoch seconds", function()
    local before, time = os.time(), sched.time()
    assert.near(before, time, GUARD)
  end)
end)
