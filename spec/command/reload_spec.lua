local command = require "spec.support.command"
local drill = require "spec.command.drill"
local support = require "spec.executor.support"

local prints = drill.prints

describe("a reload", function()
  it("runs the new script and its modules, and ends the tasks that it lacks", function()
    local log = prints("two\n", {
      [[require "word"
        sched.every_rate("1h", print, { name = "gone" })
        soon(function() os.rename("other.lua", "word.lua") reload() end)]],
      [[local word = require "word" soon(function() print(word) end)]],
    }, { files = { ["word.lua"] = "return 'one'", ["other.lua"] = "return 'two'" } })
    assert.matches("info: reloaded: 0 kept, 1 new, 1 removed, 0 already finished\n$", log)
  end)

  it("keeps the next time of a task that is copied at the call", function()
    local declare = [[local task = sched.after("1h", print, { name = "t", on = "worker" })]]
    prints("true\n", {
      declare .. [[ soon(function() S:set("due", task:info().due) reload() end)]],
      declare .. [[ soon(function() print(task:info().due == S:get "due") task:cancel() end)]],
    })
  end)

  it("lets a durable handler finish its job, and gives the next to the new code", function()
    local version = [[local queue = sched.queue "jobs.db"
      queue:handle("mail", function(n) %s end, { concurrency = 1 })]]
    prints("old\t1\nnew\t2\n", {
      version:format [[reload() await "second" print("old", n)]] .. [[queue:submit("mail", 1)]],
      version:format [[print("new", n) S:incr "handled"]] .. [[soon(function()
        queue:submit("mail", 2)
        S:incr "second"
        await "handled"
        sched.shutdown()
      end)]],
    })
  end)

  for kind, call in pairs {
    after = [[after("1h",]],
    at = [[at("2200-01-01T00:00:00Z",]],
    every_rate = [[every_rate(math.random(900, 9000), "1h",]],
    every_delay = [[every_delay("1h",]],
    cron = [[cron("0 0 1 1 *",]],
  } do
    it(("keeps the next time and the pause of %s"):format(kind), function()
      local declare = ([[local task = sched.%s print, { name = "t", jitter = "1m" })]]):format(call)
      prints("true\tpaused\n", {
        declare .. [[ soon(function() task:pause() S:set("due", task:info().due) reload() end)]],
        declare .. [[ soon(function()
          print(math.abs(task:info().due - S:get "due") < 1e-4, task:state())
          task:cancel()
        end)]],
      })
    end)
  end

  it("starts a task afresh if its schedule has changed", function()
    prints("ran\n", {
      [[sched.every_rate("1h", print, { name = "t" }) soon(reload)]],
      [[sched.every_rate("1ms", function(task) print "ran" task:cancel() end, { name = "t" })]],
    })
  end)

  for _, on in ipairs { "worker", "home" } do
    it(("lets a run finish, before its task runs again, with on = %q"):format(on), function()
      local version = [[sched.every_rate(0, "1ms", function(task) %s end, { name = "t", on = %q })]]
      prints("old\nnew\t1\n", {
        version:format([[reload() await "third" sched.sleep "20ms" print "old"]], on),
        version:format([[print "passed over"]], on) .. [[soon(reload)]],
        version:format([[print("new", task:info().runs) task:cancel()]], on)
          .. [[soon(function() S:incr "third" end)]],
      })
    end)
  end

  it("makes a group take turns with the old script's run", function()
    prints("old\nnew\n", {
      [[sched.submit(function()
          reload()
          repeat until S:get "loaded"
          os.execute "sleep 0.05"
          print "old"
        end, { name = "a", group = "g" })]],
      [[soon(function()
        S:incr "loaded"
        sched.submit(function() print "new" end, { name = "b", group = "g" })
      end)]],
    })
  end)

  it("works while every worker and the script's own state are blocked", function()
    prints("new\n", {
      [[local function block() S:incr "blocked" while not S:get "new" do sched.now() end end
        sched.submit(block, { on = "worker" })
        soon(function() await "blocked" reload() block() end)]],
      [[sched.submit(function() print "new" S:incr "new" end, { name = "t", on = "worker" })]],
    }, { options = "--workers 1" })
  end)

  it("goes on counting times", function()
    local version = [[sched.every_rate(0, "1ms", function()
      local run = S:incr "runs"
      print(run)
      if run == 2 then reload() await "second" end
    end, { name = "t", times = 4 })]]
    prints("1\n2\n3\n4\n", {
      version,
      version .. [[soon(function() S:incr "second" await("runs", 4) reload() await "third" end)]],
      version .. [[soon(function() S:incr "third" end)]],
    })
  end)

  it("hands a retry to the new code, with its attempt", function()
    local version = [[local task = sched.submit(function(task) %s end,
      { name = "t", retry = { attempts = 3, delay = "1h" } })]]
    prints("attempt\t2\n", {
      version:format [[error "not yet"]]
        .. [[soon(function() while task:info().attempt < 2 do sched.sleep "1ms" end reload() end)]],
      version:format [[print("attempt", task:info().attempt)]] .. [[soon(function()
        while task:info().due < sched.now() + 3000 do sched.sleep "1ms" end
        task:trigger()
      end)]],
    })
  end)

  it("keeps shared stores, but for the old script's tasks", function()
    prints("1\t3\tnil\n", {
      [[S:set("table", { 1 }) S:set("function", function(n) return n + 1 end)
        S:set("task", { sched.after("1h", print) }) soon(reload)]],
      [[print(S:get("table")[1], S:get "function"(2), S:get "task")]],
    })
  end)

  it("neither drops nor doubles a run that falls due meanwhile", function()
    local version = [[
      local loads = S:incr "loads"
      local task = sched.every_rate("1ms", function(task)
        local due = task:info().due
        if task:state() == "cancelled" then return end
        assert(math.abs(due - (S:get "due" or due - 0.001) - 0.001) < 1e-6)
        S:set("due", due)
        S:incr "runs"
      end, { name = "t" })
      soon(function()
        await("runs", loads * 2)
        if loads < 20 then reload() else task:cancel() print "done" end
      end)]]
    assert.not_matches("error", prints("done\n", { version }))
  end)
end)

describe("an edited task with no name", function()
  local OLD <const> = [[function() reload() await "loaded" sched.sleep "20ms" print "old" end]]
  local NEW <const> = [[function(task) print "new" task:cancel() end]]
  local LOADED <const> = [[ soon(function() S:incr "loaded" end)]]

  for kind, calls in pairs {
    ["a one-shot"] = { "sched.submit(%s)", "\nsched.after(0.001, %s)" },
    ["moved and retimed"] = { "sched.every_rate(0, '1h', %s)", "\nsched.every_delay(0, '1ms', %s)" },
    ["on the calendar"] = { "sched.cron('* * * * * *', %s)", "\nsched.cron('* * * * * *', %s)" },
    ["scheduled after loading"] = { "sched.sleep(0) sched.every_rate(0, '1h', %s)",
      "sched.sleep(0) sched.every_rate(0, '1h', %s)" },
  } do
    it("does not overlap its old run: " .. kind, function()
      prints("old\nnew\n", { calls[1]:format(OLD), calls[2]:format(NEW) .. LOADED })
    end)
  end

  for change, middle in pairs { keeps = NEW, edits = "function() print 'skipped' end" } do
    it(("still waits for that run after another reload %s it"):format(change), function()
      local call = "sched.every_rate(0, '1h', %s)"
      prints("old\nnew\n", { call:format(OLD), call:format(middle) .. " soon(reload)", call:format(NEW) .. LOADED })
    end)
  end

  it("is not held up by a task of the other kind, or by one that was kept", function()
    local kept = [[sched.every_rate(0, "1h", function(task) S:incr "began" await "new" end) ]]
    prints("", {
      kept .. [[sched.submit(function() await "began" reload() await "new" end)]],
      kept .. [[sched.every_rate(0, "1h", function() S:incr "new" sched.shutdown() end)]],
    })
  end)

  it("starts afresh, with neither the old one's time nor its pause", function()
    prints("pending\t0\nran\n", {
      [[local cron = sched.cron("0 0 1 1 *", print) sched.every_rate("1h", print)
        soon(function() cron:pause() reload() end)]],
      [[local cron = sched.cron("0 0 1 1 *", os.time)
        sched.every_rate(0, "1h", function()
          print(cron:state(), cron:info().runs) print "ran" sched.shutdown()
        end)]],
    })
  end)

  it("does not run for a cron time that the old code has served", function()
    prints("true\n", {
      [[sched.cron("* * * * * *", function(task)
          if S:get "declared" and not S:get "served" then S:set("served", task:info().time) end
        end) soon(reload)]],
      [[sched.cron("* * * * * *", function(task)
          print(task:info().time > S:get "served") task:cancel()
        end)
        S:incr "declared"
        repeat os.execute "sleep 0.01" until S:get "served"]],
    })
  end)
end)

describe("loading", function()
  it("ends at a wait for a program, and a task from after that keeps its time by its code", function()
    local declare = [[sched.exec { "true" } local task = sched.every_rate("1h", function() end) ]]
    local log = prints("true\n", {
      declare .. [[S:set("due", task:info().due) reload()]],
      "\n" .. declare .. [[print(task:info().due == S:get "due") task:cancel()]],
    })
    assert.matches("reloaded: 0 kept, 0 new, 1 removed", log)
  end)

  it("is what a one-shot must be part of, to run only once", function()
    local version = [[local anchor = sched.every_rate("1h", print) sched.sleep(0)
      sched.submit(function() S:incr "ran" end, { name = "t" }) ]]
    prints("", { version .. [[await "ran" reload()]], version .. [[await("ran", 2) anchor:cancel()]] })
  end)

  it("goes on through a queue call, however long that takes", function()
    local version = [[local queue = sched.queue "jobs.db"
      queue:every_rate("1h", "mail")
      %s
      local task = sched.after("1h", print, { name = "t" }) ]]
    local log = prints("", {
      version:format "" .. "soon(reload)",
      version:format [[
        local locker <close> = io.popen "sqlite3 -init /dev/null jobs.db '.timeout 60000' 'BEGIN IMMEDIATE' \z
          '.shell echo locked; sleep 0.4' COMMIT"
        assert(locker:read() == "locked")
        queue:submit("mail")]] .. "soon(function() task:cancel() end)",
    })
    assert.matches("reloaded: 1 kept", log)
  end)
end)

describe("the old script", function()
  it("is broken off if it is live, and its later tasks keep their times too", function()
    local declare = [[sched.sleep(0) local task = sched.every_rate("1h", print, { name = "late" })]]
    prints("closed\ntrue\n", {
      declare .. [[
        local _ <close> = setmetatable({}, { __close = function() print "closed" S:incr "gone" end })
        S:set("due", task:info().due)
        reload()
        while true do sched.sleep "1h" end]],
      declare .. [[ await "gone" print(task:info().due == S:get "due") task:cancel()]],
    })
  end)

  it("does not go on from sched.run", function()
    prints("end of two\n", {
      [[sched.every_rate("1h", print) soon(reload) sched.run() os.exit(9)]],
      [[sched.run() print "end of two"]],
    })
  end)

  it("still decides the exit status with a failure that nobody collected", function()
    assert.equal(1, drill.run {
      [[sched.every_rate("1h", print) soon(function() reload() error "late" end)]], "",
    }.status)
  end)
end)

describe("a reload that fails", function()
  local BEGUN <const> = [[
    local _ <close> = setmetatable({}, { __close = function() S:incr "tried" end })
    sched.submit(function() print "started" end)
    sched.new().every_rate(0, "1ms", function() print "started" end, { on = "worker" })
    os.execute "sleep 0.02"
  ]]
  for why, ending in pairs {
    ["jobs.lua:5: half%-way"] = "error 'half-way'",
    ["os.exit%(0%) was called"] = "os.exit(0)",
  } do
    it(("says %q, starts nothing and keeps the old tasks"):format(why), function()
      local log = prints("old\n", {
        [[local task = sched.after("1h", function() print "old" end)
          soon(function() reload() await "tried" sched.sleep "20ms" task:trigger() end)]],
        BEGUN .. ending,
      })
      assert.matches("error: cannot reload, so the tasks stay as they were: [^\n]*" .. why, log)
    end)
  end

  for policy, tasks in pairs {
    discard_oldest = [[for _ = 1, 2 do sched.submit(function() print "started" end) end]],
    caller_runs = [[sched.submit(function() print "started" end) sched.every_rate("1h", os.time)]],
  } do
    it(("starts nothing that waits in a scheduler with on_reject = %q"):format(policy), function()
      local log = prints("old\n", {
        [[local task = sched.after("1h", function() print "old" end)
          soon(function() reload() await "tried" task:trigger() end)]],
        ([[sched.configure { max_pending = 1, on_reject = %q } %s
          os.execute "sleep 0.02" S:incr "tried" error "half-way"]]):format(policy, tasks),
      })
      assert.matches("cannot reload", log)
    end)
  end

  it("for want of a worker keeps the old tasks #linux", function()
    local log = prints("old\n", {
      [[local task = sched.after("1h", function() print "old" end, { name = "t" })
        soon(function() reload() await "tried" task:trigger() end)]],
      [[assert(os.execute "prlimit --pid $PPID --nofile=64")
        local files = {}
        for file in function() return io.open "/dev/null" end do files[#files + 1] = file end
        local _ <close> = setmetatable({}, { __close = function() S:incr "tried" end })
        sched.after("1h", function() print "new" end, { name = "t" })
        for _, file in ipairs(files) do file:close() end
        sched.sleep(0)]],
    })
    assert.matches("cannot reload[^\n]*for both scripts", log)
  end)

  it("for a syntax error can be followed by one that works", function()
    local keep = [[local task = sched.every_rate("1h", print, { name = "t" })]]
    local log = prints("", {
      keep .. [[soon(function()
        reload()
        repeat sched.sleep "1ms" until os.execute "grep -q 'cannot reload' ../stderr"
        reload()
      end)]],
      "x = = 1",
      keep .. "soon(function() task:cancel() end)",
    })
    assert.matches("jobs.lua:1: unexpected symbol.*reloaded: 1 kept", log)
  end)

  it("is all that a script from standard input can have", function()
    local result = command.run("", { options = "-", stdin = command.SIGNAL .. [[
      sched.submit(function()
        signal "HUP"
        repeat sched.sleep "1ms" until os.execute "grep -q 'cannot reload' ../stderr"
      end, { on = "home" })
    ]] })
    assert.equal(0, result.status)
    assert.matches("the script came from standard input", result.stderr)
  end)
end)

describe("signals during a load", function()
  it("add up to one more reload, after it", function()
    local log = prints("", { [[
      local loads = S:incr "loads"
      if loads < 3 then
        sched.every_rate("1h", print)
        for _ = 1, 5 do signal "HUP" end
        os.execute "sleep 0.02"
      end]] })
    assert.is_true(support.count(log, "reloaded:") >= 2)
    assert.is_true(support.count(log, "reloaded:") <= 4)
  end)

  it("can stop the command, and the new script then starts nothing", function()
    prints("", {
      [[sched.every_rate("1h", print) soon(reload)]],
      [[sched.submit(function() print "started" end) signal "TERM" while true do sched.now() end]],
    })
  end)

  it("do not reload a command that is stopping", function()
    prints("", {
      [[soon(function()
          signal "TERM"
          while sched.state() == "running" do sched.sleep "1ms" end
          reload()
          sched.sleep "20ms"
        end)]],
      [[print "loaded"]],
    })
  end)
end)
