local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

describe("a job's error", function()
  it("harms neither its worker nor the next job", apart(function()
    local pool = support.real { workers = 1 }
    local function recurse() return 1 + recurse() end
    local jobs = { error, recurse, function() error() end, function() coroutine.yield() end }
    for _, job in ipairs(jobs) do
      local task = pool.submit(job)
      assert.is_true(task:wait(GUARD))
      assert.equal("failed", task:state())
      assert.equal(1, pool.submit(function() return sched.worker() end):get(GUARD))
    end
  end))

  it("is logged and counted, and a periodic task goes on", apart(function()
    local pool = support.virtual()
    local task = pool.every_rate(1, function()
      if pool.now() <= 2 then error(("down at %d"):format(pool.now()), 0) end
    end)
    pool.advance(5)
    local info = task:info()
    assert.same({ "pending", 5, 2, "down at 2" },
      { info.state, info.runs, info.failures, info.last_error })
  end, function(log) assert.equal(2, support.count(log, "failed: down at")) end))

  it('ends a periodic task for good with on_error = "stop"', apart(function()
    local pool = support.virtual()
    local task = pool.every_delay(1, function()
      if pool.now() == 2 then error("down", 0) end
    end, { on_error = "stop" })
    pool.advance(10)
    assert.equal("failed", task:state())
    assert.equal(2, task:info().runs)
    assert.equal("down", error_of(task.get, task))
  end, function(log) assert.matches("failed: down", log) end))

  it("follows the scheduler's on_error unless the task has its own", apart(function()
    local pool = support.virtual { on_error = "stop" }
    local tasks = {
      pool.every_rate(1, error), pool.every_rate(1, error, { on_error = "continue" }),
    }
    pool.advance(3)
    assert.same({ "failed", "pending" }, support.states(tasks))
  end))

  it("makes run count the failed tasks that nobody collected", apart(function()
    local pool = support.real()
    local first, second = pool.submit(error), pool.submit(error)
    pool.every_rate("1ms", error, { times = 2 })
    assert.same({ false, 2 }, { pool.run() })
    for _ = 1, 2 do error_of(first.get, first) end
    assert.same({ false, 1 }, { pool.run() })
    error_of(second.get, second)
    assert.same({ true }, { pool.run() })
  end))

  it("is what run raises inside a job", function()
    local pool = support.virtual()
    local task = pool.submit(function() return error_of(pool.run) end)
    assert.matches("a job cannot wait for every task", task:get())
  end)
end)
