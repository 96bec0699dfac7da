local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

local function logs_one_interruption(log)
  assert.equal(1, support.count(log, 'warning: task "victim" was interrupted'), log)
  assert.not_matches("error", log)
end

describe("an interrupted run", function()
  it("is neither a success nor a failure, wherever it runs and however it is stopped", apart(function()
    local stops = {
      function(task) task:cancel(true) end,
      function(_, pool) pool.shutdown_now() end,
    }
    for _, on in ipairs { "worker", "home" } do
      for _, stop in ipairs(stops) do
        local gate, calls = support.gate(), {}
        local pool = support.real {
          on = on,
          after_run = function(_, why) calls[#calls + 1] = why and why.kind or "success" end,
          on_failure = function() calls[#calls + 1] = "failure" end,
        }
        local task = pool.every_rate(0, "1h", on == "home" and gate.rest or gate.hold, { name = "victim", retry = 3 })
        gate.await()
        stop(task, pool)
        assert.same({ true }, { pool.run() })
        assert.same({ "cancelled" }, calls)
        local info, stats = task:info(), pool.stats()
        assert.same({ "cancelled", 1, 0, "cancelled" }, { info.state, info.runs, info.failures, info.last_error.kind })
        assert.same({ 1, 1, 0 }, { stats.completed, stats.interrupted, stats.failed })
      end
    end
  end, function(log)
    assert.equal(4, support.count(log, 'warning: task "victim" was interrupted'), log)
    assert.not_matches("error", log)
  end))

  it("stays one though the job turns the interrupt into another error", apart(function()
    local seen
    local pool = support.virtual { after_run = function(_, why) seen = why end }
    local task = pool.submit(function()
      local _ <close> = setmetatable({}, { __close = function() error "while closing" end })
      pool.sleep(10)
    end, { name = "victim" })
    pool.advance(1)
    task:cancel(true)
    pool.run()
    assert.same({ "cancelled", 1, 0 }, { seen.kind, pool.stats().interrupted, pool.stats().failed })
  end, logs_one_interruption))

  it("is what the timeout of sched.all leaves", apart(function()
    local pool = support.virtual()
    pool.all({ pool.submit(function() pool.sleep(10) end, { name = "victim" }) }, 1)
    pool.run()
    assert.equal(1, pool.stats().interrupted)
  end, logs_one_interruption))

  it("is counted but not logged if it only lost in sched.any", apart(function()
    local pool = support.virtual()
    pool.any { function() pool.sleep(10) end, function() pool.sleep(1) end }
    pool.run()
    assert.equal(1, pool.stats().interrupted)
  end, function(log) assert.equal("", log) end))

  it("is not what a timeout, a plain cancel or a cancel before the start makes", apart(function()
    local kinds = {}
    local pool = support.virtual { after_run = function(_, why) kinds[#kinds + 1] = why and why.kind or "ok" end }
    local function slow() sched.sleep(10) end
    pool.submit(slow, { timeout = 2 })
    local running, waiting = pool.submit(slow), pool.after(5, slow)
    pool.advance(1)
    running:cancel()
    waiting:cancel(true)
    pool.run()
    assert.same({ { "timeout", "ok" }, 0, 1 }, { kinds, pool.stats().interrupted, pool.stats().failed })
  end))
end)
