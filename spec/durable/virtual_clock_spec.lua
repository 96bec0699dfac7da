-- A queue in memory on the virtual clock, as an application's own tests would use one.
local sched = require "sched"

describe("a queue on the virtual clock", function()
  local pool, queue, starts
  local function note() starts[#starts + 1] = pool.now() end

  before_each(function()
    pool, starts = sched.new { clock = "virtual", on_failure = function() end }, {}
    pool.set_time "2030-01-01T00:00:00Z"
    queue = pool.queue ":memory:"
  end)
  after_each(function() pool.shutdown_now() end)

  it("is private, if it is in memory", function()
    queue:submit "a"
    assert.same({ 1, 0 }, { queue:stats().pending, pool.queue ":memory:":stats().pending })
  end)

  it("goes through a day of retries, each with up to a tenth of jitter", function()
    local died
    queue:handle("flaky", function() note(); error("no luck", 0) end, {
      retry = { attempts = 17, max_delay = "1d" }, on_dead = function(_, why) died = { pool.now(), why } end })
    local id = queue:submit "flaky"
    pool.advance "1d"
    local jittered = 0
    for n = 2, 17 do
      local share = (starts[n] - starts[n - 1]) / 2 ^ (n - 2)
      assert.is_true(share > 0.999999 and share <= 1.1)
      jittered = jittered + (share > 1.001 and 1 or 0)
    end
    assert.is_true(jittered > 8)
    assert.same({ 17, "dead", { starts[17], "no luck" } }, { #starts, queue:get(id).state, died })
  end)

  it("runs delays, snoozes and times on the dot, and forgets a result on time", function()
    queue:handle("step", function(snoozes, job)
      note()
      if snoozes and #starts == 1 then job:snooze "1d" end
      return "result"
    end, { keep = "7d" })
    local id = queue:after("1h", "step", true)
    queue:at("2030-01-03T00:00:00Z", "step")
    pool.advance "8d"
    assert.same({ { 3600, 90000, 172800 }, "result" }, { starts, queue:get(id).result })
    pool.advance "1h"
    assert.is_nil(queue:get(id))
  end)

  it("starts no job before the clock is advanced, and then goes by priority", function()
    local order = {}
    queue:handle("step", function(n)
      order[#order + 1] = n
      if n == 3 then queue:after(1, "step", "child") end
    end)
    pool.advance(1)
    for n = 1, 3 do queue:submit("step", n, { priority = n }) end
    assert.same({ 3, {} }, { queue:stats().pending, order })
    pool.advance(1)
    assert.same({ 3, 2, 1, "child" }, order)
  end)

  it("keeps its claim, and its serial value, through a long run", function()
    queue:handle("step", function() note(); pool.sleep "1h" end, { concurrency = 2 })
    for _ = 1, 2 do queue:submit("step", nil, { serial = "s" }) end
    queue:after("30m", "step")
    pool.advance "1d"
    assert.same({ 0, 1800, 3600 }, starts)
  end)

  it("parks no future job in front of a due one", function()
    pool.set_time "2001-01-01T00:00:00Z"
    for _ = 1, 2 do queue:after("1h", "step", nil, { serial = "s", priority = 1 }) end
    for _ = 1, 2 do queue:submit("step", nil, { serial = "s" }) end
    queue:handle("step", note)
    pool.advance "1d"
    assert.same({ 0, 0, 3600, 3600 }, starts)
  end)

  it("spaces starts by the rate, and saves none up", function()
    queue:handle("step", note, { rate = "2 / minute", concurrency = 5 })
    for _, delay in ipairs { 0, 0, 0, 600, 600 } do queue:after(delay, "step") end
    pool.advance "1h"
    assert.same({ 0, 30, 60, 600, 630 }, starts)
  end)

  it("makes up one run of a fixed rate after downtime", function()
    queue:every_rate("1m", "step")
    pool.advance "1d"
    queue:handle("step", note)
    pool.advance "2m"
    assert.same({ 86400, 86460, 86520 }, starts)
  end)

  it("has a retry give way to the next occurrence, and keeps it as dead", function()
    local bad, attempts = nil, 0
    queue:cron("* * * * *", "step")
    queue:handle("step", function(_, job)
      bad = bad or job.due
      if job.due ~= bad then return note() end
      attempts = attempts + 1
      error("no luck", 0)
    end)
    pool.advance "4m"
    local dead = queue:list "dead"
    assert.same({ { 120, 180, 240 }, 6, 1, bad }, { starts, attempts, #dead, dead[1].due })
  end)

  it("runs a recurring job when its task is triggered, and keeps its times", function()
    queue:every_rate("1h", "step")
    queue:handle("step", function() note(); pool.sleep "1m" end)
    local task = pool.tasks()[1]
    pool.advance "10m"
    task:trigger()
    pool.advance "2h"
    assert.same({ 600, 3600, 7200 }, starts)
  end)

  it("runs what setting the time has made due", function()
    queue:handle("step", note)
    queue:after("1d", "step")
    pool.advance(1)
    pool.set_time "2030-02-01T00:00:00Z"
    pool.advance(0)
    assert.same({ 1 }, starts)
  end)
end)
