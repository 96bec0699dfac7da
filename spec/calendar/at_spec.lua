local sched = require "sched"

local NOON <const> = 1925035200 -- 2031-01-01 12:00 UTC

local function nothing() end

describe("sched.at", function()
  local pool

  before_each(function()
    pool = sched.new { clock = "virtual" }
    pool.set_time(NOON)
  end)

  after_each(function() pool.shutdown_now() end)

  local function at(time, options)
    return pool.at(time, function() return pool.time() - NOON end, options)
  end

  it("runs at its time, or at once if that is past", function()
    local later, past = at(NOON + 1.25), at(0)
    assert.same({ "at", NOON + 1.25 }, { later:info().kind, later:info().time })
    pool.advance(2)
    assert.same({ 1.25, 0 }, { later:get(), past:get() })
  end)

  it("reads a time as people write it", function()
    for _, text in ipairs {
      "2031-01-01 13:00", "2031-01-01T13:00", "2031-01-01 13:00:00", " 2031-01-01  13:00\n",
      "2031-01-01t12:00z", "2031-01-01 12:00 UTC", "2031-01-01T14:00:00.000+02:00",
      "2031-01-01 7:00 -0500", "2031-01-01 14:00+02", "20310101T120000Z", "2031-W01-3 13:00",
    } do
      assert.equal(NOON, at(text, { tz = "Europe/Berlin" }):info().time, text)
    end
    assert.equal(NOON, at("2031-01-02", { tz = "+12:00" }):info().time)
  end)

  it("takes the end of a skipped hour, and the first of a repeated one", function()
    local function time(text) return at(text, { tz = "Europe/Berlin" }):info().time end
    assert.equal(time "2031-03-30 01:00Z", time "2031-03-30 02:30")
    assert.equal(time "2031-10-26 00:30Z", time "2031-10-26 02:30")
  end)

  it("follows the clock when it is set", function()
    local task = at(NOON + 100)
    pool.set_time(NOON - 1000)
    pool.advance(1000)
    assert.equal("pending", task:state())
    pool.set_time(NOON + 500)
    pool.advance(0)
    assert.equal(500, task:get(0))
  end)

  it("waits for a time that is centuries away", function()
    local task = at "9999-01-01 00:00Z"
    pool.advance "1000d"
    pool.set_time "9998-12-31 23:59Z"
    pool.advance "1m"
    assert.equal("done", task:state())
  end)

  it("is cancelled if it is missed and told to skip", function()
    local task = at(NOON + 100, { missed = "skip" })
    pool.set_time(NOON + 1000)
    pool.advance(0)
    assert.equal("cancelled", task:state())
  end)

  it("can be triggered, rescheduled, paused and jittered", function()
    local triggered, moved, paused = at(NOON + 50), at(NOON + 50), at(NOON + 50)
    local jittered = at(NOON + 50, { jitter = 10 })
    triggered:trigger()
    moved:reschedule(10)
    paused:pause()
    pool.advance(70)
    paused:resume()
    pool.advance(0)
    assert.same({ 0, 10, 70 }, { triggered:get(0), moved:get(0), paused:get(0) })
    assert.near(55, jittered:get(0), 5)
  end)

  it("still runs after a shutdown, as any one-shot does", function()
    local task = at(NOON + 5)
    pool.shutdown()
    pool.advance(5)
    assert.equal(5, task:get(0))
  end)
end)

describe("a calendar call", function()
  local pool = sched.new { clock = "virtual" }

  local function refuses(words, call, ...)
    local accepted, message = pcall(call, ...)
    assert.is_false(accepted)
    assert.matches(words, message, 1, true)
    assert.same({}, pool.tasks())
  end

  it("refuses a bad time", function()
    refuses('"2031-02-30 10:00" is not valid: there is no such date', pool.at, "2031-02-30 10:00",
      nothing)
    refuses("no such time of day", pool.at, "2031-02-03 25:00", nothing)
    refuses("expected ISO 8601", pool.at, "tomorrow", nothing)
    refuses("expected ISO 8601", pool.at, "03/02/2031", nothing)
    refuses("as tz", pool.at, "2031-02-03 10:00 CET", nothing)
    refuses("counts seconds", pool.at, NOON * 1000, nothing)
    refuses("years 1 to 9999", pool.at, 0 / 0, nothing)
    refuses("epoch seconds or ISO 8601", pool.at, {}, nothing)
    refuses("the time comes first", pool.at, nothing, NOON)
  end)

  it("refuses a bad expression", function()
    refuses('bad hour "24"', pool.cron, "0 24 * * *", nothing)
    refuses("never fires", pool.cron, "0 0 30 2 *", nothing)
    refuses("never fires in America/New_York", function()
      pool.set_time(NOON)
      pool.cron("* 2 8-14 3 */7", nothing, { tz = "America/New_York" })
    end)
    refuses("must be text", pool.cron, 5, nothing)
    refuses("the expression comes first", pool.cron, nothing, "@daily")
  end)

  it("refuses a bad zone", function()
    for _, zone in ipairs { "Mars/Olympus", "", "Europe", "UTC+2", "zone.tab", "leapseconds" } do
      refuses(("unknown time zone %q"):format(zone), pool.cron, "@daily", nothing, { tz = zone })
    end
    refuses("unknown time zone", pool.at, NOON, nothing, { tz = "UTC\0" })
    refuses("tz is for cron and at", pool.after, 1, nothing, { tz = "UTC" })
  end)

  it("does not set the real clock", function()
    refuses('needs clock = "virtual"', sched.set_time, NOON)
  end)
end)
