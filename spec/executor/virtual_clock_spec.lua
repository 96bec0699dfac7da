local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

describe("the virtual clock", function()
  it("starts at zero, and moves only when it is told to", function()
    local pool, other = support.virtual(), support.virtual()
    local task = pool.after("1ms", nothing)
    support.linger()
    other.advance(5)
    assert.same({ 0, "pending" }, { pool.now(), task:state() })
    pool.advance "1h30m"
    assert.equal(5400, pool.now())
  end)

  it("runs a day of scheduling at home, with no thread", function()
    local pool, runs = support.virtual(), 0
    pool.every_rate("1m", function() runs = runs + 1 end, { on = "worker" })
    pool.advance "1 day"
    assert.equal(1440, runs)
    assert.equal(0, pool.prestart())
    assert.equal(0, pool.stats().largest_workers)
  end)

  it("interleaves sleeping jobs and their children in order of time", function()
    local pool, log = support.virtual(), {}
    local function note(name) log[#log + 1] = ("%s%d"):format(name, pool.now()) end
    pool.after(1, function()
      note "a"
      pool.after(3, function() note "child" end)
      pool.sleep(4)
      note "a"
    end)
    pool.after(2, function()
      note "b"
      pool.sleep(1)
      note "b"
    end)
    pool.advance(5)
    assert.equal("a1 b2 b3 child4 a5", table.concat(log, " "))
  end)

  it("governs sched.sleep in its jobs, also inside a coroutine", function()
    local pool = support.virtual()
    pool.submit(function()
      sched.sleep "1h"
      coroutine.wrap(function() sched.sleep "1h" end)()
    end):get()
    assert.equal(7200, pool.now())
  end)

  it("jumps ahead for the script's own waits, no further than it must", function()
    local pool = support.virtual()
    pool.after(30, nothing)
    pool.sleep(5)
    assert.equal(5, pool.now())
    pool.after(5, nothing):get()
    assert.equal(10, pool.now())
    assert.is_true(pool.run())
    assert.equal(30, pool.now())
  end)

  it("moves only forwards, and by a finite time", function()
    local pool = support.virtual()
    assert.matches("finite, and zero or more", error_of(pool.advance, -1))
    assert.matches("finite, and zero or more", error_of(pool.advance, math.huge))
    assert.matches('needs clock = "virtual"', error_of(support.real().advance, 1))
  end)

  it("can replace the real one only while there is no task", function()
    local pool = support.real { on = "home" }
    local task = pool.after("1h", nothing)
    assert.matches("has no task", error_of(pool.configure, { clock = "virtual" }))
    task:cancel()
    pool.configure { clock = "virtual" }
    pool.after("1h", nothing):get()
    assert.equal(3600, pool.now())
  end)
end)
