local support = require "spec.executor.support".set_up(_ENV)

describe("a batch", function()
  local function taking(pool, seconds, ...)
    local results = table.pack(...)
    return function()
      pool.sleep(seconds)
      return table.unpack(results, 1, results.n)
    end
  end

  for _, name in ipairs { "all", "any" } do
    it("for " .. name .. " must be a list with no gap, or nothing starts", function()
      local pool = support.virtual()
      assert.matches("must be a list", error_of(pool[name]))
      assert.matches("must be a list", error_of(pool[name], nothing))
      assert.matches("entry 2 .* not nil", error_of(pool[name], { nothing, nil, nothing }))
      assert.matches("entry 2 .* not number", error_of(pool[name], { nothing, 7 }))
      assert.same({}, pool.tasks())
      assert.equal(0, pool.stats().cancelled)
    end)

    it("for " .. name .. " is cancelled when its caller is interrupted", function()
      local pool = support.virtual()
      local member = pool.after(100, nothing)
      local caller = pool.submit(function() pool[name] { member, taking(pool, 100) } end)
      pool.advance(1)
      caller:cancel(true)
      pool.advance(0)
      assert.equal("cancelled", member:state())
      assert.same({}, pool.tasks())
    end)

    it("for " .. name .. " is cancelled when part of it is rejected", function()
      local pool = support.virtual { max_pending = 2 }
      assert.matches("rejected", error_of(pool[name], { nothing, nothing, nothing }))
      assert.same({}, pool.tasks())
    end)
  end

  describe("all", function()
    it("gives an empty list for an empty list", function()
      assert.same({}, support.real().all {})
    end)

    it("gives a finished task for each function or task, in the list's order", function()
      local pool = support.virtual()
      local own = pool.after(2, function() return "b" end)
      local tasks = pool.all { taking(pool, 3, "a"), own, taking(pool, 1, "c") }
      assert.equal(3, pool.now())
      assert.equal(own, tasks[2])
      assert.same({ "a", "b", "c" }, { tasks[1]:get(0), tasks[2]:get(0), tasks[3]:get(0) })
    end)

    it("runs its jobs in parallel", function()
      local store = support.store()
      local function meet()
        store:incr "here"
        repeat until store:get "here" == 2
      end
      assert.same({ "done", "done" }, support.states(support.real().all({ meet, meet }, GUARD)))
    end)

    it("shows a failure on its own task, and does not raise it", apart(function()
      local tasks = support.real().all({ function() error("bad", 0) end, nothing }, GUARD)
      assert.same({ "failed", "done" }, support.states(tasks))
      assert.equal("bad", error_of(tasks[1].get, tasks[1]))
    end))

    it("cancels the unfinished at its timeout, and keeps the other results", function()
      local pool = support.virtual()
      local list = { taking(pool, 9), taking(pool, 1, "kept"), pool.after(9, nothing) }
      local tasks = pool.all(list, 5)
      assert.equal(5, pool.now())
      assert.same({ "cancelled", "done", "cancelled" }, support.states(tasks))
      assert.equal("kept", tasks[2]:get(0))
    end)

    it("returns when shutdown_now interrupts its tasks", function()
      local pool, gate = support.real(), support.gate()
      support.real { on = "home" }.submit(function()
        gate.await(2)
        pool.shutdown_now()
      end)
      local tasks = pool.all { gate.hold, gate.hold, gate.hold }
      assert.same({ "cancelled", "cancelled", "cancelled" }, support.states(tasks))
    end)
  end)

  describe("any", function()
    it("refuses an empty list", function()
      assert.matches("the list is empty", error_of(support.virtual().any, {}))
    end)

    it("gives the first results without sitting out its timeout", function()
      local pool = support.virtual()
      assert.same({ "b", 2 }, { pool.any({ taking(pool, 5, "a"), taking(pool, 1, "b", 2) }, 100) })
      assert.equal(1, pool.now())
    end)

    it("takes a task that has succeeded already", function()
      local pool = support.virtual()
      local done = pool.submit(function() return "early" end)
      assert(done:wait())
      assert.equal("early", pool.any { pool.after(5, nothing), done })
      assert.equal(0, pool.now())
    end)

    it("interrupts the losers", function()
      local pool = support.real()
      local _, loser = support.occupy(pool)
      assert.equal("won", pool.any({ loser, function() return "won" end }, GUARD))
      assert.equal("cancelled", loser:state())
      assert.is_true(loser:wait(GUARD))
    end)

    it("passes over failures, and counts them as collected", apart(function()
      local pool = support.virtual()
      assert.equal("slow", pool.any { error, pool.after(5, function() return "slow" end) })
      assert.is_true(pool.run())
    end))

    it("raises a task's error if none succeeds", apart(function()
      local pool = support.virtual()
      local function fail() error("bad", 0) end
      assert.equal("bad", error_of(pool.any, { fail, fail }, 100))
      assert.equal(0, pool.now())
    end))

    it("raises a cancellation if every task was cancelled", function()
      local pool = support.virtual()
      local task = pool.after(5, nothing)
      pool.after(1, function() task:cancel() end)
      assert.equal("cancelled", error_of(pool.any, { task }).kind)
    end)

    it("cancels every task when it times out", function()
      local pool = support.virtual()
      local task = pool.after(9, nothing)
      assert.equal("timeout", error_of(pool.any, { task }, 2).kind)
      assert.equal(2, pool.now())
      assert.equal("cancelled", task:state())
    end)
  end)
end)
