-- What needs a process of its own: a log, real workers, the environment, or no module.
local command = require "spec.support.command"

local function output(source, how)
  local result = command.run(source, how)
  assert.equal(0, result.status, result.stderr)
  return result.stdout
end

local function shell(line)
  local pipe <close> = assert(io.popen("exec 2>&1; " .. line))
  return pipe:read "a"
end

describe("a failing calendar job", function()
  local VIRTUAL <const> = [[
    sched.configure { clock = "virtual" }
    local function note() io.write(("%d "):format(sched.now())) end
  ]]

  it("is retried within one of its times, whatever the wall clock does", function()
    assert.equal("3600 3610 3630 7000 7010 7030 done", output(VIRTUAL .. [[
      local task = sched.cron("@hourly", function() note(); error "no" end,
        { tz = "UTC", times = 2, retry = { attempts = 3, delay = 10 } })
      sched.advance(3605)
      sched.set_time(3805)
      sched.advance "1d"
      io.write(task:state())
    ]]))
  end)

  it("is retried after a pause, and as a one-shot", function()
    assert.equal("100 101 3600 3700 ", output(VIRTUAL .. [[
      sched.at(100, function() note(); assert(sched.now() > 100) end, { retry = 2 })
      local task = sched.cron("@hourly", function() note(); error "no" end,
        { tz = "UTC", retry = 2 })
      sched.advance(3600)
      task:pause()
      sched.advance(100)
      task:resume()
      sched.advance(100)
    ]]))
  end)

  it("goes on after a timeout", function()
    assert.equal("3600 7200 2", output(VIRTUAL .. [[
      local task = sched.cron("@hourly", function() note(); sched.sleep "1d" end,
        { tz = "UTC", timeout = "45m" })
      sched.advance "170m"
      io.write(task:info().failures)
    ]]))
  end)
end)

describe("on the real clock", function()
  it("nothing starts early, and equal times keep their order", function()
    assert.equal("ok\n", output [[
      local time, order = sched.time() + 0.05, {}
      for i = 1, 200 do
        sched.at(time, function() order[#order + 1] = sched.time() >= time and i end)
      end
      assert(sched.run())
      for i = 1, 200 do assert(order[i] == i) end
      print "ok"
    ]])
  end)

  it("a worker can be the first to use the calendar", function()
    assert.equal("true\n", output([[
      local sched = require "sched"
      sched.submit(function()
        local from = sched.time()
        sched.cron("* * * * * *", function()
          print(sched.worker() ~= nil and sched.time() // 1 > from // 1)
        end, { times = 1, tz = "Asia/Kathmandu" })
      end)
      assert(sched.run())
    ]], { lua = true }))
  end)

  it("a job that is lent to workers keeps to its times", function()
    assert.equal("done\t2\n", output [[
      local from, seen = sched.time() // 1, sched.shared "seen"
      local task = sched.cron("* * * * * *", function()
        assert(sched.time() >= from + seen:incr "runs")
      end, { times = 2, on_error = "stop" })
      task:wait()
      print(task:state(), seen:get "runs")
    ]])
  end)
end)

describe("the calendar module", function()
  local SCHED <const> = os.getenv "SCHED" or "build/sched"
  local MODULE <const> = SCHED:gsub("sched$", "lua/sched_calendar.so")

  it("is loaded on first use, and nothing else needs GLib", function()
    assert.equal("false\ttrue\n", output([[
      local sched = require "sched"
      local function has_glib()
        local maps <close> = assert(io.open "/proc/self/maps")
        return maps:read("a"):find("libglib", 1, true) ~= nil
      end
      sched.at(0, function() end):get()
      local before = has_glib()
      sched.cron("@daily", print):cancel()
      print(before, has_glib())
    ]], { lua = true }))
  end)

  -- Runs a copy of the command that has no module beside it.
  local function alone(cpath, arguments)
    return shell(([[
      d=$(mktemp -d) && mkdir "$d/bin" "$d/far" && cp '%s' "$d/bin" && cp '%s' "$d/far" &&
      LUA_CPATH="$d/%s/?.so" timeout 120 "$d/bin/sched" %s; echo "status $?"; rm -rf "$d"
    ]]):format(SCHED, MODULE, cpath, arguments))
  end

  it("names the package if it is missing", function()
    assert.matches("sched.cron: .*libglib2.0%-dev.*status 1",
      alone("none", [[-e 'sched.cron("@daily", print)']]))
    assert.matches("libglib2.0%-dev.*status 1", alone("none", "next @daily"))
  end)

  it("is found on package.cpath, from a worker too", function()
    assert.equal("status 0\n", alone("far", [[-e 'sched.submit(function()
      assert(sched.worker()); sched.cron("@daily", function() end):cancel() end)']]))
  end)

  it("takes the local zone from TZ", function()
    local function midnight(zone)
      return shell(("TZ='%s' '%s' next @daily --after 0 -n 1"):format(zone, SCHED))
    end
    assert.equal("1970-01-02T00:00:00+09:00 Asia/Tokyo\n", midnight "Asia/Tokyo")
    assert.equal("1970-01-02T00:00:00+09:00 Asia/Tokyo\n", midnight ":Asia/Tokyo")
    assert.equal("1970-01-02T00:00:00+09:00 JST-9\n", midnight "JST-9")
    assert.equal("1970-01-02T00:00:00+00:00 UTC\n", midnight "")
    assert.matches('unknown local time zone "Asia/Nowhere"', midnight "Asia/Nowhere")
  end)
end)
