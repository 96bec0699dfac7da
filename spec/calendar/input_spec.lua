-- Zones and expressions as people type them, and as other schedulers have taught them to.
local command = require "spec.support.command"
local sched = require "sched"

local function nothing() end

local function next_time(expression, ...)
  return command.raw { "next", expression, "--after", "2031-01-01 12:00Z", "-n1", ... }
end

describe("calendar input", function()
  local pool

  before_each(function()
    pool = sched.new { clock = "virtual" }
    pool.set_time "2031-01-01 12:00Z"
  end)

  after_each(function() pool.shutdown_now() end)

  local function refuses(words, expression, tz)
    local accepted, message = pcall(pool.cron, expression, nothing, { tz = tz })
    assert.is_false(accepted, expression)
    assert.matches(words, message, 1, true)
  end

  it("takes a zone in any letter case, and reports its proper spelling", function()
    for typed, proper in pairs {
      ["america/new_york"] = "America/New_York",
      ["AMERICA/PORT-AU-PRINCE"] = "America/Port-au-Prince",
      [" :europe/Berlin\r\n"] = "Europe/Berlin",
      utc = "UTC",
    } do
      assert.equal(proper, pool.cron("@daily", nothing, { tz = typed }):info().tz)
      assert.equal(proper, pool.at("2032-01-01", nothing, { tz = typed }):info().tz)
    end
  end)

  it("takes a POSIX rule as tz only with its dates", function()
    local task = pool.at("2031-01-02", nothing, { tz = "IST-1GMT0,M10.5.0,M3.5.0/1" })
    assert.equal(12 * 3600, task:info().due)
    refuses("an offset such as", "@daily", "UTC+2")
  end)

  it("takes the zone from before the expression", function()
    for _, prefix in ipairs { "CRON_TZ=Asia/Tokyo ", "tz=asia/tokyo\t", 'CRON_TZ = "Asia/Tokyo"\r\n' } do
      local info = pool.cron(prefix .. "0 6 * * *", nothing):info()
      assert.same({ "Asia/Tokyo", 9 * 3600 }, { info.tz, info.due })
    end
    assert.equal("Asia/Tokyo", pool.cron("TZ=Asia/Tokyo @daily", nothing, { tz = "ASIA/TOKYO" }):info().tz)
    assert.equal("2031-01-02T06:00:00+09:00 Asia/Tokyo\n", next_time("TZ=Asia/Tokyo 0 6 * * *").stdout)
    refuses("is in Asia/Tokyo, but the option tz is UTC", "CRON_TZ=Asia/Tokyo @daily", "UTC")
    refuses('unknown time zone "Asia/Nowhere"', "CRON_TZ=Asia/Nowhere @daily")
  end)

  it("treats an hour field that names every hour as a star when clocks change", function()
    for _, night in ipairs { "2031-03-29", "2031-10-25" } do
      for _, hours in ipairs { "*", "0-23", "0/1", "12-11", "0-11,12-23" } do
        pool.set_time(night .. " 23:05Z")
        local task <close> = pool.cron(("30 %s * * *"):format(hours), nothing, { tz = "Europe/Berlin" })
        pool.advance "4h"
        assert.equal(4, task:info().runs, hours)
      end
    end
  end)

  it("refuses a step that is larger than its field", function()
    refuses('every_rate("61s", ...)', "*/61 * * * * *")
    refuses('every_rate("90m", ...)', "*/90 * * * *")
    refuses('every_rate("36h", ...)', "0 1,2/36 * * *")
    refuses('every_rate("45d", ...)', "0 0 */45 * *")
    refuses('every_rate("14d", ...)', "0 0 * * MON/14")
    refuses("cannot be more than 12", "0 0 1 */18 *")
    assert.equal("pending", pool.cron("*/60 */60 */24 */31 */12 */7", nothing):state())
  end)

  it("says what to write in place of another scheduler's form", function()
    refuses('every_rate("1h30m", ...)', "@every 1h30m")
    refuses('every_rate("5 minutes", ...)', "rate(5 minutes)")
    refuses("use submit", "@reboot")
    refuses('write "*/15", and spread the starts with the option jitter', "H/15 * * * *")
    refuses("jitter", "0 H(0-7) * * *")
    refuses('"0 0 12 * * ? *"', "cron(0 12 * * ? *)")
    refuses('"0 0 12 ? * MON *"', "0 12 ? * MON *")
    refuses('"0 0 12 1 1 * 2040"', "0 12 1 1 * 2040")
  end)

  describe("with years", function()
    local function yearly(options, body)
      options.tz = "UTC"
      return pool.cron("0 0 0 1 6 ? 2031-2032", body or nothing, options)
    end

    local function assert_done(task, runs)
      assert.same({ "done", runs }, { task:state(), task:info().runs })
    end

    it("ends with its last run", function()
      local task = yearly {}
      task:get()
      assert_done(task, 2)
      assert.equal("2032-06-01", os.date("!%F", pool.time() // 1))
      assert.equal(0, pool.stats().cancelled)
    end)

    it("retries its last run", function()
      local calls = 0
      local task = yearly({ retry = 2 }, function()
        calls = calls + 1
        assert(calls ~= 2)
      end)
      pool.advance "1000d"
      assert_done(task, 3)
    end)

    it("ends if its last times are missed, or pass in a pause", function()
      local all, once, skip = yearly { missed = "all" }, yearly {}, yearly { missed = "skip" }
      local paused = yearly {}
      paused:pause()
      pool.set_time "2040-01-01 00:00Z"
      paused:resume()
      pool.advance(0)
      assert_done(all, 2)
      assert_done(once, 1)
      assert_done(skip, 0)
      assert_done(paused, 0)
    end)

    it("lets a script start after the last year, with a warning", function()
      local source = [[sched.cron("0 0 0 1 1 ? 2020", function() print "ran" end, { name = "old" })]]
      local result = command.run(source)
      assert.same({ 0, "" }, { result.status, result.stdout })
      assert.matches("fires no more", result.stderr)
      assert.matches("old .* never", command.run(source, { options = "check" }).stdout)
      assert.matches("no time is left in its years", next_time("0 0 0 1 1 ? 2020").stderr)
    end)

    it("refuses a date that is in none of them", function()
      refuses("never fires", "0 0 0 29 2 ? 2033")
    end)
  end)
end)

describe("an expression that Quartz or Spring reads differently", function()
  it("is taken with a warning that spells both readings", function()
    for expression, words in pairs {
      ["0 15 10 ? * 6L"] = 'read as "SATL", but .* read it as "FRIL"',
      ["0 15 10 ? * 6#3 *"] = 'read as "SAT#3", but .* read it as "FRI#3"',
      ["0 0 9 ? * 2-6"] = 'read as "TUE%-SAT", but .* read it as "MON%-FRI"',
      ["0 0 9 ? * MON,7"] = 'read as "SUN%-MON", but .* read it as "MON,SAT"',
      ["0 0 9 1-7 * MON"] = 'either day field.*five fields: "0 9 1%-7 %* MON"',
      ["30 0 9 1-7 * 1"] = 'either day field.*two jobs.*"MON"',
    } do
      local result = next_time(expression)
      assert.equal(0, result.status)
      assert.matches("^2031%-%S+ %S+\n$", result.stdout)
      assert.matches("^sched: warning: .*" .. words, result.stderr)
    end
  end)

  it("has no warning once it is spelt clearly", function()
    for _, expression in ipairs {
      "0 15 10 ? * FRIL", "0 15 10 ? * FRI#3", "0 0 9 ? * MON-FRI", "0 9 1-7 * MON", "0 9 ? * 6",
      "0 0 9 * * 6", "0 0 9 1 * ?",
    } do
      assert.equal("", next_time(expression).stderr, expression)
    end
  end)

  it("is logged once, however many jobs and queues use it", function()
    for _, lua in ipairs { false, true } do
      local result = command.run([[
        local sched = require "sched"
        local queue = sched.queue "jobs.db"
        for key = 1, 3 do
          sched.cron("0 0 9 ? * 6", print):cancel()
          queue:cron("0 0 9 ? * 5", "report", nil, { key = tostring(key) })
        end
      ]], { lua = lua })
      assert.equal(2, select(2, result.stderr:gsub("is ambiguous", "")), result.stderr)
    end
  end)
end)
