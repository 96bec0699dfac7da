local command = require "spec.support.command"

local function next_times(...) return command.raw { "next", ... } end

describe("sched next", function()
  it("prints times with their zone", function()
    local result = next_times("30 2 * * *", "--tz", "Europe/Berlin", "--after", "2031-03-29", "-n3")
    assert.same({ status = 0, stderr = "", stdout = [[
2031-03-29T02:30:00+01:00 Europe/Berlin
2031-03-30T03:00:00+02:00 Europe/Berlin
2031-03-31T02:30:00+02:00 Europe/Berlin
]] }, result)
  end)

  it("prints epoch seconds, and takes its options in any order", function()
    local result = next_times("--epoch", "--after", "-61", "-n", "2", "* * * * *", "--tz=UTC")
    assert.equal("-60\n0\n", result.stdout)
  end)

  it("prints five times from now by default", function()
    local before = os.time()
    local times = next_times("@hourly", "--epoch").stdout
    assert.equal(5, select(2, times:gsub("\n", "")))
    assert.is_true(tonumber(times:match "%d+") > before)
  end)

  it("exits with 2 for bad usage", function()
    for words, arguments in pairs {
      ["needs a cron expression"] = {},
      ["put it in quotes"] = { "0", "3" },
      ['bad minute "-1"'] = { "-1 * * * *" },
      ["unknown time zone"] = { "@daily", "--tz", "Nowhere" },
      ["no such date"] = { "@daily", "--after", "2031-02-29" },
      ["-n must be"] = { "@daily", "-n", "0" },
      ["--tz needs a value"] = { "@daily", "--tz" },
      ["unknown option --zone"] = { "@daily", "--zone", "UTC" },
    } do
      local result = next_times(table.unpack(arguments))
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches(words, result.stderr, 1, true)
    end
  end)
end)

describe("sched check", function()
  it("shows calendar starts with their zone", function()
    local result = command.run([[
      sched.configure { clock = "virtual" }
      sched.set_time "2031-03-29 12:00Z"
      sched.cron("30 2 * * *", print, { name = "backup", tz = "Europe/Berlin" })
      sched.at("2031-06-01 09:00", print, { name = "launch", tz = "Asia/Tokyo" })
    ]], { options = "check" })
    local table = result.stdout:gsub("  +", "|")
    assert.matches("backup|30 2 * * *|2031-03-30T03:00:00+02:00 2031-03-31T02:30:00+02:00 "
      .. "Europe/Berlin|", table, 1, true)
    assert.matches("launch|once|2031-06-01T09:00:00+09:00 Asia/Tokyo|", table, 1, true)
  end)
end)
