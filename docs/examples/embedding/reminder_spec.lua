-- Testing a day of scheduling at once: busted --lua=lua5.4 reminder_spec.lua
local sched = require "sched"

describe("the hourly reminder", function()
  it("goes off 24 times a day", function()
    local pool, reminders = sched.new { clock = "virtual" }, 0
    pool.every_rate("1h", function() reminders = reminders + 1 end)
    pool.advance("1d")
    assert.equal(24, reminders)
  end)
end)
