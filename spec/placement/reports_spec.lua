local script = require "spec.support.script"

describe("sched check", function()
  local function check(source)
    local result = script.run(source, { options = "check" })
    assert.equal(0, result.status, result.stderr)
    return result.stdout
  end

  it("says where each job runs and which variable put it there, and starts none", function()
    local report = check [[
      local file, count, config = io.tmpfile(), 0, { n = 1 }
      sched.submit(function() print("started", config.n) end, { name = "reader" })
      sched.every_rate(1, function() count = count + 1 end, { name = "counter" })
      sched.submit(function() file:write "x" end, { name = "logger" })
    ]]
    assert.matches("\nreader [^\n]* any ", report)
    assert.matches("\ncounter [^\n]* pinned [^\n]*'count'", report)
    assert.matches("\nlogger [^\n]* home [^\n]*'file', which is a file", report)
    assert.not_matches("started", report)
  end)

  it("applies the rules for a live script if its first wait is not run", function()
    local report = check [[
      local count = 0
      sched.submit(function() count = count + 1 end):get()
    ]]
    assert.matches("home [^\n]*'count'[^\n]*live", report)
  end)
end)

describe("a task's placement", function()
  it("is undecided until it is placed, and for good if it is cancelled first", script.holds_in_both [[
    local config = { n = 1 }
    local function read_config() return config.n end
    local task, cancelled = sched.submit(read_config), sched.submit(read_config)
    assert(placed(task) == "undecided" and not task:info().reason)
    cancelled:cancel()
    sched.run()
    assert(placed(task) == "any" and not task:info().reason)
    assert(placed(cancelled) == "undecided" and not cancelled:info().reason)]])

  it("has a reason that says so, if a run was waiting when it was decided", script.holds [[
    local started, go = false, false
    local task = sched.submit(function() started = true; repeat sched.sleep "1ms" until go end)
    eventually(function() return started end)
    go = true
    sched.every_rate("1ms", function() return go end, { times = 1 })
    assert(sched.run() and placed(task) == "home")
    assert(task:info().reason:find "in the middle of a run", task:info().reason)]])

  it("stays between the runs of a periodic reader", script.holds [[
    local config = { n = 1 }
    local task = sched.every_delay(0, "1h", function() return config.n end)
    eventually(function() return task:info().runs == 1 and task:state() == "pending" end)
    assert(placed(task) == "any")
    task:cancel()]])
end)

describe("a task's reason", function()
  it("says what keeps it from other workers, also once it has ended", script.holds_in_both [[
    local file, count = io.tmpfile(), 0
    local function nothing() end
    local virtual = sched.new { clock = "virtual" }
    local tasks = {
      ["^it captures 'file', which is a file"] = sched.submit(function() file:write "x" end),
      ["^it captures 'count', which changes"] = sched.submit(function() count = count + 1 end),
      ['^on = "home"$'] = sched.submit(nothing, { on = "home" }),
      ["group"] = sched.submit(nothing, { group = "g" }),
      ["^the clock is virtual$"] = virtual.submit(nothing),
    }
    virtual.advance(1)
    sched.run()
    sched.poll()
    for pattern, task in pairs(tasks) do
      assert(task:state() == "done" and task:info().reason:find(pattern), pattern)
    end]])

  it("tells of a full scheduler", script.holds [[
    sched.configure { max_pending = 1, on_reject = "caller_runs" }
    local _ <close> = sched.after("1h", print)
    assert(sched.submit(function() end):info().reason:find "full")]])

  it("is its own among hundreds of others", script.holds [[
    local tasks = {}
    for i = 1, 300 do
      tasks[i] = sched.submit(load(("local n%d = 0; return function() n%d = n%d + 1 end"):format(i, i, i))())
    end
    sched.run()
    sched.poll()
    for i, task in ipairs(tasks) do assert(task:info().reason:find("'n" .. i .. "'"), i) end]])

  it("can be read on a worker while its home replaces it", script.holds [[
    local file, store = io.tmpfile(), sched.shared "store"
    local task = sched.every_delay(0, "1h", function() file:write "x" end, { times = 2 })
    eventually(function() return task:info().runs == 1 end)
    local reader = sched.submit(function()
      repeat
        assert(task:info().reason:find "'file'")
        store:set("reading", true)
      until task:state() == "done"
    end, { on = "worker" })
    eventually(function() return store:get "reading" end)
    task:trigger()
    sched.run()
    reader:get()]])
end)

describe("a warning", function()
  local function turn_warnings(result) return select(2, result.stderr:gsub("takes turns", "")) end

  it("names a job that is held up, the job ahead of it and their variable #slow", function()
    local result = script.passes [[
      local count = 0
      sched.submit(function() count = count + 1; os.execute "sleep 1.3" end, { name = "slow" })
      sched.submit(function() count = count + 1 end, { name = "quick" })
      sched.run()
    ]]
    assert.matches('quick[^\n]*held up[^\n]*"slow"[^\n]*\'count\'', result.stderr)
  end)

  it("comes once for each capture that short jobs queue for, with the remedy #slow", function()
    local result = script.passes [[
      sched.configure { workers = 3 }
      local count, grouped, file = 0, 0, io.tmpfile()
      for _ = 1, 24 do
        for _ = 1, 2 do sched.submit(function() count = count + 1; os.execute "sleep 0.05" end) end
        sched.submit(function() file:write "x"; os.execute "sleep 0.05" end)
        sched.submit(function() grouped = grouped + 1; os.execute "sleep 0.05" end, { group = "g" })
      end
      sched.run()
    ]]
    assert.equal(2, turn_warnings(result), result.stderr)
    assert.matches("one worker because it captures 'count'[^\n]*\n[^\n]*sched%.shared", result.stderr)
    assert.matches("at home because it captures 'file'[^\n]*\n[^\n]*sched%.per_worker", result.stderr)
  end)

  it("comes while the script is live #slow", function()
    local result = script.passes [[
      local count, last = 0
      for _ = 1, 24 do last = sched.submit(function() count = count + 1; os.execute "sleep 0.05" end) end
      last:get()
    ]]
    assert.equal(1, turn_warnings(result), result.stderr)
    assert.matches("at home because it captures 'count'", result.stderr)
  end)

  it("blames no capture for a busy script, or for jobs that asked to be at home #slow", function()
    local result = script.passes [[
      local count = 0
      local function add() count = count + 1 end
      sched.submit(function() add(); os.execute "sleep 1.1" end, { on = "home" })
      sched.submit(add, { on = "home" })
      for _ = 1, 3 do sched.submit(add) end
      os.execute "sleep 1.1"
      sched.run()
    ]]
    assert.equal(0, turn_warnings(result), result.stderr)
  end)

  it("names a job that cannot start while the script is busy", function()
    script.passes [[
      local count = 0
      sched.submit(function() count = count + 1 end, { name = "starved" })
      local log = io.open "/dev/stderr"
      repeat os.execute "sleep 0.05"; log:seek "set"
      until log:read "a":find "starved[^\n]*script is busy"
    ]]
  end)
end)
