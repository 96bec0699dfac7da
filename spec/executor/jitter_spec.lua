local support = require "spec.executor.support".set_up(_ENV)

describe("jitter", function()
  local function assert_spread(offsets, jitter)
    assert.equal(200, #offsets)
    table.sort(offsets)
    assert.is_true(offsets[1] >= 0 and offsets[1] < jitter / 4)
    assert.is_true(offsets[200] <= jitter and offsets[200] > jitter * 3 / 4)
  end

  it("spreads one-shots that share a deadline", function()
    local pool, offsets = support.virtual(), {}
    for i = 1, 200 do
      pool.after(10, function() offsets[i] = pool.now() - 10 end, { jitter = 4 })
    end
    pool.run()
    assert_spread(offsets, 4)
  end)

  it("delays each start of a fixed rate without moving the grid", function()
    local pool, offsets = support.virtual(), {}
    local starts, job = support.recorder(pool)
    pool.every_rate(10, job, { jitter = "4s", times = 200 }):wait()
    for i, start in ipairs(starts) do offsets[i] = start - 10 * i end
    assert_spread(offsets, 4)
  end)

  it("adds to each fixed delay", function()
    local pool, offsets = support.virtual(), {}
    local starts, job = support.recorder(pool)
    pool.every_delay(10, job, { jitter = 4, times = 200 }):wait()
    for i, start in ipairs(starts) do offsets[i] = start - (starts[i - 1] or 0) - 10 end
    assert_spread(offsets, 4)
  end)

  it("loses no run when it is longer than the period", function()
    local pool = support.virtual()
    local task = pool.every_rate(1, nothing, { jitter = 5 })
    pool.advance(100)
    assert.near(97.5, task:info().runs, 2.5)
  end)

  it("shows in the deadline that info gives", function()
    local pool = support.virtual()
    local task = pool.after(10, function() return pool.now() end, { jitter = 4 })
    local due = task:info().due
    assert.equal(due, task:get())
  end)
end)
