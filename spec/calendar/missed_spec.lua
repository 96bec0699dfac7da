local support = require "spec.executor.support"

local eventually, nothing = support.eventually, support.nothing

local MINUTE <const>, HOUR <const>, DAY <const> = 60, 3600, 86400

-- The runs and the missed runs of a task that is declared at time 0, once the clock is set forward.
local function after_jump(verb, when, missed, time)
  local pool = support.virtual()
  local task = pool[verb](when, nothing, { missed = missed, tz = "UTC" })
  pool.set_time(time)
  pool.advance(0)
  return { task:info().runs, pool.stats().missed }
end

after_each(support.clean_up)

describe("the count of missed runs", function()
  it("has those that a jump makes cron drop or fold", function()
    assert.same({ 5, 0 }, after_jump("cron", "@hourly", "all", 5.5 * HOUR))
    assert.same({ 1, 4 }, after_jump("cron", "@hourly", "once", 5.5 * HOUR))
    assert.same({ 0, 5 }, after_jump("cron", "@hourly", "skip", 5.5 * HOUR))
  end)

  it("has those that a long run covers, as for a fixed rate", function()
    for missed, count in pairs { all = 0, once = 2, skip = 3 } do
      local pool = support.virtual()
      local starts, job = support.recorder(pool, 35, 0)
      local task = pool.cron("*/10 * * * * *", job, { missed = missed })
      pool.advance(60)
      assert.same({ count, 6 }, { task:info().missed, #starts + count }, missed)
    end
  end)

  it("has an `at` that is skipped", function()
    assert.same({ 1, 0 }, after_jump("at", HOUR, "once", DAY))
    assert.same({ 0, 1 }, after_jump("at", HOUR, "skip", DAY))
  end)

  it("is exact up to 2,000 in one gap, and estimated beyond", function()
    assert.same({ 1, 1999 }, after_jump("cron", "0 9,10 * * *", "once", 1000 * DAY))
    local weekdays = 5 * 3000
    assert.near(weekdays, after_jump("cron", "0 9 * * MON-FRI", "skip", 7 * 3000 * DAY)[2], weekdays / 100)
    assert.near(2e9, after_jump("cron", "* * * * * *", "once", 2e9)[2], 2e7)
  end)
end)

describe('missed = "skip"', function()
  it("drops a run that is over a minute late", function()
    for verb, when in pairs { cron = "@hourly", at = HOUR } do
      assert.same({ 1, 0 }, after_jump(verb, when, "skip", HOUR + MINUTE))
      assert.same({ 0, 1 }, after_jump(verb, when, "skip", HOUR + MINUTE + 1))
    end
  end)

  it("drops a run that is a whole period late", function()
    assert.same({ 1, 0 }, after_jump("cron", "*/10 * * * * *", "skip", 19))
    assert.same({ 0, 2 }, after_jump("cron", "*/10 * * * * *", "skip", 21))
  end)

  it("drops a fixed rate's run that is a whole period late", function()
    local pool = support.real { on = "home" }
    local task = pool.every_rate(0, "4ms", nothing, { missed = "skip" })
    local due = pool.now()
    repeat until pool.now() > due + 0.01
    eventually(function() pool.poll() return task:info().runs > 0 end)
    assert.is_true(task:info().missed >= 2)
  end)
end)
