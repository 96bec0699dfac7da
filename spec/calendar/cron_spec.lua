local sched = require "sched"

local NOON <const> = 1925035200 -- 2031-01-01 12:00 UTC
local MINUTE <const>, HOUR <const>, DAY <const> = 60, 3600, 86400

describe("sched.cron", function()
  local pool, starts

  before_each(function()
    pool, starts = sched.new { clock = "virtual" }, {}
    pool.set_time(NOON)
  end)

  after_each(function() pool.shutdown_now() end)

  -- Notes each start as UTC, and then calls `body` with the number of the run.
  local function cron(expression, options, body)
    options = options or {}
    options.tz = options.tz or "UTC"
    return pool.cron(expression, function()
      starts[#starts + 1] = os.date("!%d %H:%M:%S", pool.time() // 1):gsub(":00$", "")
      if body then body(#starts) end
    end, options)
  end

  local function step(seconds)
    pool.set_time(pool.time() + seconds)
    pool.advance(0)
  end

  it("starts strictly after the call", function()
    cron "0 * * * *"
    pool.advance "2h"
    assert.same({ "01 13:00", "01 14:00" }, starts)
  end)

  it("runs once at the end of a skipped hour", function()
    pool.set_time "2031-03-29 12:00Z"
    cron("30 2 * * *", { tz = "Europe/Berlin" })
    pool.advance "2d"
    assert.same({ "30 01:00", "31 00:30" }, starts)
  end)

  it("runs once in a repeated hour", function()
    pool.set_time "2031-10-25 12:00Z"
    cron("30 2 * * *", { tz = "Europe/Berlin" })
    pool.advance "2d"
    assert.same({ "26 00:30", "27 01:30" }, starts)
  end)

  it("follows elapsed time if its hour is a star", function()
    pool.set_time "2031-10-26 00:00Z"
    cron("30 * * * *", { tz = "Europe/Berlin" })
    pool.advance "3h"
    assert.same({ "26 00:30", "26 01:30", "26 02:30" }, starts)
  end)

  it("is done after its times", function()
    local task = cron("*/20 * * * * *", { times = 2 })
    pool.advance "1h"
    assert.same({ "01 12:00:20", "01 12:00:40" }, starts)
    assert.equal("done", task:state())
  end)

  it("keeps its times under jitter", function()
    local offsets = {}
    cron("@hourly", { jitter = "10m" }, function(run)
      local offset = pool.time() - NOON - run * HOUR
      offsets[offset] = offset >= 0 and offset < 10 * MINUTE
    end)
    pool.advance "20h30m"
    assert.equal(20, #starts)
    assert.is_not_nil(next(offsets, (next(offsets))))
    for _, within in pairs(offsets) do assert.is_true(within) end
  end)

  it("describes itself, also during a run", function()
    local task, during
    task = cron("0 18 * * *", { tz = "Asia/Tokyo" }, function() during = task:info() end)
    local info = task:info()
    assert.same({ "cron", "0 18 * * *", "Asia/Tokyo", 21 * HOUR, NOON + 21 * HOUR },
      { info.kind, info.expression, info.tz, info.due, info.time })
    assert.is_nil(info.period)
    pool.advance "1d"
    assert.same({ 45 * HOUR, NOON + 45 * HOUR }, { during.due, during.time })
    task:cancel()
    assert.is_nil(task:info().time)
  end)

  it("is cancelled by a shutdown", function()
    local task = cron "@daily"
    pool.shutdown()
    assert.equal("cancelled", task:state())
  end)

  it("runs at once for the caller when there is no room", function()
    pool.configure { max_pending = 1, on_reject = "caller_runs" }
    cron "@daily"
    assert.equal("done", cron("@daily"):state())
    assert.same({ "01 12:00" }, starts)
  end)

  for missed, expected in pairs {
    all = { "01 13:00", "01 15:30", "01 15:30", "01 16:00" },
    once = { "01 13:00", "01 15:30", "01 16:00" },
    skip = { "01 13:00", "01 16:00" },
  } do
    it(("follows missed = %q after a long run"):format(missed), function()
      cron("@hourly", { missed = missed }, function(run) pool.sleep(run == 1 and "150m" or 0) end)
      pool.advance "4h"
      assert.same(expected, starts)
    end)

    it(("follows missed = %q after a jump forward"):format(missed), function()
      cron("@hourly", { missed = missed })
      pool.advance "1h"
      step(150 * MINUTE)
      pool.advance "30m"
      assert.same(expected, starts)
    end)
  end

  describe("when the clock is set", function()
    it("makes up one run by default", function()
      cron "* * * * *"
      step(400 * DAY)
      assert.equal(1, #starts)
    end)

    it("skips a daily run that is hours late, but not one that is seconds late", function()
      cron("0 13 * * *", { missed = "skip" })
      step(5 * HOUR)
      step(20 * HOUR + 10)
      assert.same({ "02 13:00:10" }, starts)
    end)

    it("repeats no run after a small step back", function()
      cron "*/10 * * * *"
      pool.advance "25m"
      step(-20 * MINUTE)
      pool.advance "25m"
      assert.same({ "01 12:10", "01 12:20", "01 12:30" }, starts)
    end)

    it("repeats no run if it is set back during that run", function()
      cron("*/10 * * * *", nil, function(run)
        if run == 1 then pool.set_time(pool.time() - 5) end
      end)
      pool.advance "21m"
      assert.same({ "01 12:10", "01 12:20" }, starts)
    end)

    it("goes on at once after a large correction", function()
      cron "*/10 * * * *"
      pool.advance "15m"
      step(-5 * HOUR)
      pool.advance "15m"
      assert.same({ "01 12:10", "01 07:20", "01 07:30" }, starts)
    end)

    it("leaves intervals alone", function()
      local task = pool.every_rate("1h", function() end)
      step(DAY)
      step(-2 * DAY)
      assert.same({ 0, HOUR }, { task:info().runs, task:info().due })
    end)
  end)

  describe("when it is steered", function()
    it("waits for its next time after a pause", function()
      local task = cron("@hourly", { missed = "all" })
      task:pause()
      pool.advance "90m"
      step(HOUR)
      task:resume()
      pool.advance "1h"
      assert.same({ "01 15:00" }, starts)
    end)

    it("keeps its times when triggered, paused or not", function()
      local task = cron "@hourly"
      task:trigger()
      pool.advance "70m"
      task:pause()
      task:trigger()
      pool.advance "1h"
      assert.same({ "01 12:00", "01 13:00", "01 13:10" }, starts)
    end)

    it("returns to the calendar after a rescheduled run", function()
      local task = cron "@hourly"
      assert.is_true(task:reschedule "150m")
      step(MINUTE)
      assert.equal(NOON + 151 * MINUTE, task:info().time)
      pool.advance "3h"
      assert.same({ "01 14:31", "01 15:00" }, starts)
    end)

    it("can be rescheduled by its own run", function()
      local task
      task = cron("@hourly", nil, function(run)
        if run == 1 then task:reschedule "5m" end
      end)
      pool.advance "2h"
      assert.same({ "01 13:00", "01 13:05", "01 14:00" }, starts)
    end)
  end)
end)
