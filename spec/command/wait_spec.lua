local command = require "spec.support.command"
local hosts = require "spec.status.host"

local function printing(stdout) return { status = 0, stdout = stdout .. "\n", stderr = "" } end
local function refusing(stderr) return { status = 1, stdout = "", stderr = "sched: " .. stderr .. "\n" } end

--- Starts a client, and returns a function that waits for what it prints and its status.
local function begin(host, words)
  local pipe = hosts.spawn(("%s %s --control %s 2>&1; echo $?")
    :format(command.quote(command.SCHED), words, command.quote(host.socket)))
  return function()
    local _ <close> = pipe
    return pipe:read "a"
  end
end

describe("sched trigger --wait", function()
  it("exits with the outcome of the run's last attempt", function()
    local host <close> = hosts.start [[
      local retry = { attempts = 2, delay = 0 }
      sched.cron("@yearly", function(task) assert(task:info().attempt == 2) end, { name = "flaky", retry = retry })
      sched.cron("@yearly", sched.command { "false" }, { retry = retry })
    ]]
    assert.same(printing 'task "flaky" succeeded', host:sched("trigger", "flaky", "--wait"))
    assert.equal(2, host:task "flaky".runs)
    assert.same(refusing 'task "false" failed: "false" exited with status 1', host:sched("trigger", "false", "--wait"))
    assert.same(refusing 'no task is named "x"; see sched status', host:sched("trigger", "x", "--wait"))
    assert.equal(2, host:sched("trigger", "flaky", "--wait", "--all").status)
  end)

  it("waits for its own run, and not the one in progress", function()
    local host <close> = hosts.start [[
      sched.every_delay(0, "1h", function(task)
        if task:info().runs > 0 then return end
        block()
        error "the first"
      end, { name = "job", on = "worker" })
    ]]
    host:await(function(status) return status.counts.running == 1 end)
    local client = begin(host, "trigger job --wait")
    host:unblock()
    assert.equal('task "job" succeeded\n0\n', client())
  end)

  it("hears of a run that is the host's last", function()
    local host <close> = hosts.start 'sched.after("1h", function() end, { name = "last" })'
    assert.same(printing 'task "last" succeeded', host:sched("trigger", "last", "--wait"))
    host:wait()
  end)

  it("fails if the run is interrupted, or its retry is cancelled", function()
    local host <close> = hosts.start [[
      sched.every_rate("1h", function() say "asleep" sched.sleep(200) end, { name = "sleeper" })
      sched.every_rate("1h", error, { name = "retrier", retry = { attempts = 2, delay = "1h" } })
      sched.every_rate("1h", print)
    ]]
    local client = begin(host, "trigger sleeper --wait")
    host:hear "asleep"
    host:sched("cancel", "sleeper", "--interrupt")
    assert.equal('sched: task "sleeper" was interrupted\n1\n', client())

    client = begin(host, "trigger retrier --wait")
    host:await(function(status) return status.counts.failures == 1 end)
    host:sched("cancel", "retrier")
    assert.matches('^sched: cannot wait for task "retrier": it ended first.*\n1\n$', client())
  end)
end)

describe("sched reload", function()
  it("returns once the new script has taken over, or with why it has not", function()
    local host <close> = hosts.start 'sched.every_rate("1h", print, { name = "old" })'
    host:write 'sched.every_rate("1h", print, { name = "new" })'
    assert.same(printing "reloaded", host:sched "reload")
    assert.truthy(host:task "new")

    host:write 'error "broken"'
    assert.same(refusing "cannot reload, so the tasks stay as they were: jobs.lua:1: broken", host:sched "reload")
    assert.truthy(host:task "new")
  end)

  it("does not take an earlier reload's outcome for its own", function()
    local host <close> = hosts.start 'sched.every_rate("1h", print)'
    host:write 'say "loading" block() error "broken"'
    host:signal "HUP"
    host:hear "loading"
    host:write 'sched.every_rate("1h", print)'
    local client = begin(host, "reload")
    host:unblock()
    assert.equal("reloaded\n0\n", client())
  end)

  it("fails if no host is there", function()
    assert.equal(1, command.raw { "reload", "--control", "no-such-socket" }.status)
  end)
end)
