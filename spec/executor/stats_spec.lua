local support = require "spec.executor.support".set_up(_ENV)

describe("stats", function()
  it("begin at zero", function()
    assert.same({
      pending = 0, active = 0, completed = 0, failed = 0, interrupted = 0, missed = 0, cancelled = 0, rejected = 0,
      workers = 0, largest_workers = 0, lateness = { p50 = 0, p90 = 0, p99 = 0, max = 0 },
    }, support.real().stats())
  end)

  it("count each task as pending, active or completed", function()
    local pool = support.real()
    local function counts()
      local stats = pool.stats()
      return { stats.pending, stats.active, stats.completed }
    end
    local gate = support.occupy(pool, 2)
    for _ = 1, 200 do pool.submit(nothing) end
    assert.same({ 200, 2, 0 }, counts())
    gate.open()
    repeat
      local pending, active, completed = table.unpack(counts())
      assert.equal(202, pending + active + completed)
    until completed == 202
  end)

  it("count runs, failed ones included, and a cancelled task as no run", apart(function()
    local pool = support.virtual()
    pool.every_rate(1, nothing, { times = 3 })
    pool.every_rate(1, error, { times = 2 })
    pool.submit(function() for _ = 1, 5 do pool.sleep(1) end end)
    pool.after(1, nothing):cancel()
    pool.run()
    local stats = pool.stats()
    assert.same({ 6, 2, 1 }, { stats.completed, stats.failed, stats.cancelled })
  end))

  it("leave out timeouts and hooks", function()
    local pool = support.virtual { after_run = nothing }
    pool.submit(function() pool.sleep(2) end, { timeout = 9 })
    pool.advance(1)
    assert.same({ 0, 1, 1 }, { pool.stats().pending, pool.stats().active, #pool.tasks() })
    pool.run()
    assert.same({ 1, 0 }, { pool.stats().completed, pool.stats().cancelled })
  end)

  it("keep the largest number of workers after termination", function()
    local pool = support.real { workers = 3 }
    pool.prestart()
    pool.shutdown()
    assert.is_true(pool.await_termination(GUARD))
    assert.same({ 0, 3 }, { pool.stats().workers, pool.stats().largest_workers })
  end)

  it("tell how late runs start", function()
    local pool = support.virtual()
    local _, job = support.recorder(pool, 2)
    pool.every_rate(0, 1, job, { times = 101 }):wait()
    local lateness = pool.stats().lateness
    for name, seconds in pairs { p50 = 50, p90 = 90, p99 = 99, max = 100 } do
      assert.near(seconds, lateness[name], seconds * 0.08)
    end
  end)
end)

describe("tasks", function()
  it("lists the live tasks in the order scheduled", function()
    local pool = support.virtual()
    pool.submit(nothing)
    local live = {
      pool.after(9, nothing), pool.submit(function() pool.sleep(5) end),
      pool.every_rate(1, nothing),
    }
    pool.after(9, nothing):cancel()
    live[3]:pause()
    pool.advance(1)
    live[4] = pool.after(1, nothing)
    assert.same(live, pool.tasks())
    assert.same({ "pending", "running", "paused", "pending" }, support.states(pool.tasks()))
  end)

  it("gives working handles for tasks made in another state", function()
    local pool = support.real()
    pool.submit(function() pool.after("1h", nothing, { name = "child" }) end):wait(GUARD)
    eventually(function() return #pool.tasks() == 1 end)
    local child = pool.tasks()[1]
    assert.equal("child", child:info().name)
    assert.is_true(child:cancel())
  end)
end)
