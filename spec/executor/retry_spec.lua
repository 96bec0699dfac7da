local support = require "spec.executor.support"

local GUARD = support.GUARD
local apart = support.apart
local error_of = support.error_of

describe("retry", function()
  it("doubles a one-second delay, and fails with the last error", apart(function()
    local pool, starts = support.virtual(), {}
    local task = pool.submit(function(self)
      starts[#starts + 1] = pool.now()
      error("attempt " .. self:info().attempt, 0)
    end, { retry = 4 })
    assert.equal("attempt 4", error_of(task.get, task))
    assert.same({ 0, 1, 3, 7 }, starts)
    assert.equal(4, task:info().failures)
  end, function(log)
    for i = 1, 4 do assert.matches(("failed (attempt %d of 4)"):format(i), log, 1, true) end
  end))

  it("follows delay, factor and max_delay, from the end of each attempt", apart(function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool, 1)
    local retry = { attempts = 5, delay = "2s", factor = 3, max_delay = 20 }
    pool.submit(function() error(job()) end, { retry = retry }):wait()
    assert.same({ 0, 3, 10, 29, 50 }, starts)
  end))

  it("ends at the first success, on a worker too", apart(function()
    local pool = support.real()
    local task = pool.submit(function(self)
      return self:info().attempt == 3 and "lucky" or error "unlucky"
    end, { retry = { attempts = 9, delay = 0 } })
    assert.equal("lucky", task:get(GUARD))
    assert.same({ 3, 2 }, { task:info().runs, task:info().failures })
    assert.is_true(pool.run())
  end))

  it("leaves the task pending between attempts, when it can be cancelled", apart(function()
    local pool = support.virtual()
    local task = pool.submit(function() error("bad", 0) end, { retry = { delay = 10 } })
    pool.advance(1)
    local info = task:info()
    assert.same({ "pending", 2, 10, "bad" },
      { info.state, info.attempt, info.due, info.last_error })
    assert.is_true(task:cancel())
    assert.is_true(pool.run())
    assert.equal(1, task:info().runs)
  end))

  it("belongs to one occurrence, and leaves the grid and times alone", apart(function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool)
    pool.every_rate(10, function() error(job()) end, { retry = 3, times = 2 }):wait()
    assert.same({ 10, 11, 13, 20, 21, 23 }, starts)
  end))

  it("counts a fixed delay from the last attempt", apart(function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool)
    pool.every_delay(10, function() error(job()) end, { retry = 2, times = 2 }):wait()
    assert.same({ 10, 11, 21, 22 }, starts)
  end))

  it('comes before on_error = "stop"', apart(function()
    local pool = support.virtual()
    local task = pool.every_rate(10, error, { retry = 3, on_error = "stop" })
    pool.advance(100)
    assert.same({ "failed", 3 }, { task:state(), task:info().runs })
  end))

  it("gives each attempt its own timeout", apart(function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool, 100, 100, 4)
    pool.submit(job, { retry = 3, timeout = 5 }):get()
    assert.same({ 0, 6, 13 }, starts)
  end))

  it("does not follow an interrupt", apart(function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool, 100)
    local task = pool.submit(job, { retry = 3 })
    pool.advance(1)
    task:cancel(true)
    pool.run()
    assert.same({ 0 }, starts)
  end))

  it("keeps its delay sane through very many attempts", apart(function()
    local pool = support.virtual()
    pool.submit(error, { retry = { attempts = 101, factor = 1e30, max_delay = 2 } }):wait()
    assert.equal(199, pool.now())
  end))
end)
