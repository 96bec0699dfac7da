local sched = require "sched"
local support = require "spec.executor.support".set_up(_ENV)

local HUGE <const> = { math.huge, math.maxinteger, 1e300, 2 ^ 63 / 1e9, "99999999999999 weeks" }

local function ways_to_schedule(pool)
  return {
    function(delay, job) return pool.after(delay, job) end,
    function(delay, job) return pool.every_rate(delay, math.huge, job) end,
    function(delay, job) return pool.every_delay(delay, math.huge, job) end,
    function(delay, job)
      local task = pool.after(1, job)
      task:reschedule(delay)
      return task
    end,
  }
end

describe("a huge duration", function()
  it("is accepted as a delay, and never comes", function()
    local pool = support.virtual()
    local starts, job = support.recorder(pool)
    pool.advance(1)
    for _, schedule in ipairs(ways_to_schedule(pool)) do
      for _, delay in ipairs(HUGE) do assert.equal(math.huge, schedule(delay, job):info().due) end
    end
    pool.advance "10000 weeks"
    assert.same({}, starts)
  end)

  it("does not hide an overdue task", function()
    local pool, store = support.real { workers = 1 }, support.store()
    local gate = support.occupy(pool)
    for _, now in ipairs(ways_to_schedule(pool)) do
      for _, never in ipairs(ways_to_schedule(pool)) do
        now(0, function() store:incr "now" end)
        never(math.maxinteger, function() store:incr "never" end)
      end
    end
    gate.open()
    eventually(function() return store:get "now" == 16 end)
    assert.is_nil(store:get "never")
  end)

  for _, every in ipairs { "every_rate", "every_delay" } do
    it("as the period of " .. every .. " gives one run and stalls nothing", function()
      for _, period in ipairs(HUGE) do
        local pool = support.virtual()
        local starts, job = support.recorder(pool)
        local task = pool[every](1, period, nothing)
        for _, schedule in ipairs(ways_to_schedule(pool)) do schedule(1, job) end
        pool.after(2, job)
        pool.advance "1000 weeks"
        assert.same({ 1, 1, 1, 1, 2 }, starts)
        assert.equal(1, task:info().runs)
        assert.equal(math.huge, task:info().due)
      end
    end)
  end

  it("does not wrap round as a timeout, a jitter or a wait", function()
    local pool = support.real()
    for _, huge in ipairs(HUGE) do
      assert.equal(1, pool.submit(function()
        sched.sleep "1ms"
        return 1
      end, { timeout = huge }):get(huge))
      assert.is_true(pool.after("1h", nothing, { jitter = huge }):info().due >= 3600)
    end
  end)
end)

describe("a timeout of zero or less", function()
  for _, timeout in ipairs { 0, -1, math.mininteger, -math.huge } do
    it("such as " .. timeout .. " ends a wait at once", function()
      local virtual = support.virtual()
      for _, pool in ipairs { virtual, support.real() } do
        local task = pool.after("1h", nothing)
        assert.equal("timeout", error_of(task.get, task, timeout).kind)
        assert.is_false(task:wait(timeout))
        assert.is_false(pool.await_termination(timeout))
        pool.sleep(timeout)
      end
      assert.equal(0, virtual.now())
    end)
  end
end)
