local hosts = require "spec.status.host"

local function of_task(metrics, metric, name)
  return metrics[('sched_task_%s{task="%s"}'):format(metric, name)]
end

describe("a run that `sched cancel --interrupt` stops", function()
  it("is counted, logged and shown as interrupted, and is no success", function()
    local host <close> = hosts.start [[
      sched.configure { after_run = function(_, why) say(why and why.kind or "ok") end }
      sched.after("1h", print)
      sched.every_rate(0, "1h", function(task)
        if task:info().runs > 0 then say "stuck" sched.sleep "1h" end
      end, { name = "backup" })
    ]]
    host:hear "ok"
    host:await(function(status) return status.counts.runs == 1 end)
    local succeeded = of_task(host:metrics(), "last_success_timestamp_seconds", "backup")
    host:sched("trigger", "backup")
    host:hear "stuck"
    host:sched("cancel", "--interrupt", "backup")
    host:hear "cancelled"

    local status = host:await(function(status) return status.counts.runs == 2 and status.counts.tasks == 1 end)
    assert.same({ 0, "backup", true }, { status.counts.failures, status.failures[1].name, status.failures[1].ended })
    assert.matches("backup %(ended%) +1 +[^\n]*interrupted", host:sched "status".stdout)
    local metrics = host:metrics()
    assert.same({ 1, 0, 0 },
      { metrics.sched_interrupted_total, metrics.sched_failures_total, of_task(metrics, "failures_total", "backup") })
    assert.near(succeeded, of_task(metrics, "last_success_timestamp_seconds", "backup"), 1e-3)
    hosts.eventually(function() return host:log():find 'warning: task "backup" was interrupted' end)
  end)
end)

describe("missed runs", function()
  it("are in the task list and the metrics", function()
    local host <close> = hosts.start [[
      sched.after("1h", print)
      local pool = sched.new { clock = "virtual" }
      pool.every_rate(0, 10, function() if pool.now() == 0 then pool.sleep(35) end end,
        { name = "rate", missed = "skip" })
      pool.cron("@hourly", function() end, { name = "cron", tz = "UTC" })
      pool.advance(50)
      pool.set_time(5.5 * 3600)
      pool.advance(0)
    ]]
    local metrics = host:metrics()
    assert.same({ 3, 4 }, { host:task "rate".missed, host:task "cron".missed })
    assert.same({ 3, 4 }, { of_task(metrics, "missed_total", "rate"), of_task(metrics, "missed_total", "cron") })
    assert.equal(7, metrics.sched_missed_total)
  end)

  it("are in a task's metric at once, even if it never runs again", function()
    local host <close> = hosts.start [[
      sched.after("1h", print)
      local pool = sched.new { clock = "virtual" }
      local rate = pool.every_rate(0, 10, function() pool.sleep(35) end, { name = "rate", missed = "skip" })
      pool.cron("@hourly", function() end, { name = "cron", tz = "UTC", missed = "skip" })
      pool.advance(36)
      rate:cancel()
      pool.set_time(5.5 * 3600)
      pool.advance(0)
    ]]
    local metrics = host:metrics()
    assert.same({ 3, 5 }, { of_task(metrics, "missed_total", "rate"), of_task(metrics, "missed_total", "cron") })
  end)

  it("are kept across a reload, and counted once", function()
    local host <close> = hosts.start [[
      sched.every_rate(0, "1ms", function(task)
        if task:info().runs == 0 then sched.sleep "20ms" end
        if task:info().runs >= 1 then task:pause() end
      end, { name = "tick", missed = "once" })
      sched.submit(function() say "loaded" end, { name = "load " .. sched.shared "s":incr "loads" })
    ]]
    host:hear "loaded"
    host:await(function(status) return status.counts.paused == 1 and status.counts.running == 0 end)
    local before = host:task "tick".missed
    assert.is_true(before >= 18)
    host:signal "HUP"
    host:hear "ready"
    host:hear "loaded"
    host:await(function(status) return status.counts.tasks == 1 end)
    local metrics = host:metrics()
    assert.same({ before, before, before },
      { host:task "tick".missed, metrics.sched_missed_total, of_task(metrics, "missed_total", "tick") })
  end)
end)
