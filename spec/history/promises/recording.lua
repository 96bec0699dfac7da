local with_state = ...

local DAY <const>, MIDNIGHT <const> = 86400, 4102444800 -- of 2100-01-01, in UTC

it("runs a nightly job once if the host was killed before it, and lists every run", with_state(function(state)
  local NIGHTLY <const> = [[
    local backup = sched.cron("0 3 * * *",
      sched.command({ "echo", "saved " .. AT // 86400 % 10 }, { env = { LD_PRELOAD = "" } }),
      { name = "nightly backup", tz = "UTC" })
  ]]
  state:crash(NIGHTLY .. "stored('SELECT count(*) FROM sched_tasks', 1) crash()", { at = MIDNIGHT + 2 * 3600 })
  state:crash(NIGHTLY .. "recorded(1) crash()", { at = MIDNIGHT + 7 * 3600 })
  local function look(at, runs)
    return state:run(NIGHTLY .. ("recorded(%d)"):format(runs) .. [[
      local info = backup:info()
      print(info.runs, info.missed, math.tointeger(info.time))
      sched.shutdown()
    ]], { at = at }).stdout
  end
  assert.equal(("1\t0\t%d\n"):format(MIDNIGHT + DAY + 3 * 3600), look(MIDNIGHT + 8 * 3600, 1))
  assert.equal(("2\t2\t%d\n"):format(MIDNIGHT + 4 * DAY + 3 * 3600), look(MIDNIGHT + 3 * DAY + 4 * 3600, 2))
  assert.matches("^STARTED +TASK +DURATION +OUTCOME +ERROR\n"
    .. "2100%-01%-04 04:0%d:%d%d  nightly backup  %S+ +succeeded\n    | saved 5\n"
    .. "2100%-01%-01 07:0%d:%d%d  nightly backup  %S+ +succeeded\n    | saved 2\n$", state:history "--output")
end))

it("keeps with each run what it and its programs printed or logged, across waits", with_state(function(state)
  local result = state:run([[
    for _, on in ipairs { "home", "worker" } do
      for _, name in ipairs { on .. " 1", on .. " 2" } do
        sched.submit(function()
          print(name, 1)
          io.write "a part"
          sched.sleep(0)
          io.stderr:write ", the rest\n"
          sched.log("debug", "said", { n = 2 })
          sched.exec({ "sh", "-c", "echo >&2 complained" }, { output = "log" })
          sched.exec { "echo", "a result" }
          io.write "no newline"
        end, { name = name, on = on })
      end
    end
    sched.submit(function() print "unnamed" end)
    io.write "the script\n"
  ]], { options = "--log-level error" })
  local runs = state:runs()
  assert.equal(4, #runs)
  for _, run in ipairs(runs) do
    assert.equal(run.task .. "\t1\na part, the rest\nsaid n=2\ncomplained\nno newline", run.output)
    assert.matches(run.task .. "\t1\n", result.stdout)
  end
  assert.matches("the script\n", result.stdout)
end))

it("records each attempt, with its outcome", with_state(function(state)
  state:run([[
    pcall(function()
      sched.submit(function(task)
        local attempt = task:info().attempt
        if attempt == 1 then error("no luck", 0) end
        if attempt == 2 then
          sched.exec({ "sh", "-c", "echo stuck; exec sleep 100" }, { output = function(line)
            print(line)
            task:cancel(true)
          end })
        end
      end, { name = "flaky", retry = { delay = 0 } }):get()
    end)
    recorded(1, "interrupted")
    pcall(function() sched.submit(function() sched.sleep(100) end, { name = "slow", timeout = "5ms" }):get() end)
    sched.submit(function() print "leaving"; io.write "now"; os.exit(0, true) end, { name = "last", on = "home" })
  ]])
  local runs = state:runs()
  assert.same({ "flaky 1 failed ", "flaky 2 interrupted stuck\n", "slow 1 failed ", "last 1 interrupted leaving\n" },
    state:list "task attempt outcome output")
  assert.equal("no luck", runs[1].error)
  assert.matches("longer than its timeout", runs[3].error)
  assert.is_true(runs[3].duration >= 0.004)
  assert.equal("the host exited during the run", runs[4].error)
end))

it("shows a run as running, and as crashed from when its host is killed", with_state(function(state)
  local result = state:crash [[
    sched.every_rate(0, "1h", function() sched.sleep(100) end, { name = "long" })
    recorded(1, "running")
    print(sched.exec { SCHED, "history", "--state", WHERE }.stdout)
    crash()
  ]]
  assert.matches("long +%- +running\n", result.stdout)
  state:run "recorded(1, 'crashed')"
  assert.matches("long +%- +crashed +its host died during the run\n", state:history "--failed")
  state:crash "sched.submit(function() recorded(1, 'running') crash() end, { name = 'fatal' })"
  repeat until state:list("outcome", "fatal")[1] ~= "running" -- a server takes a moment to notice
  assert.same({ "long crashed", "fatal crashed" }, state:list("task outcome", "--failed"))
end))

it("has what a crashed run had printed #slow", with_state(function(state)
  state:crash [[
    sched.submit(function()
      recorded(1, "running")
      print "so far"
      stored("SELECT printed FROM sched_runs", 7)
      crash()
    end, { name = "fatal" })
  ]]
  assert.same({ "so far\n" }, state:list "output")
end))

it("keeps the last 64 KiB of output", with_state(function(state)
  state:run [[
    sched.submit(function() for i = 1, 300 do print(("%9d"):format(i):rep(111)) end end, { name = "lines" }):get()
    sched.submit(function() print(("x"):rep(1e6) .. "end") end, { name = "one line" })
  ]]
  local lines, runs = {}, state:runs()
  for i = 1, 300 do lines[i] = ("%9d"):format(i):rep(111) .. "\n" end
  assert.same({ 300000, table.concat(lines):sub(-65536) }, { runs[1].printed, runs[1].output })
  assert.same({ 1000004, ("x"):rep(65532) .. "end\n" }, { runs[2].printed, runs[2].output })
  assert.matches("(the first 934468 bytes were not kept)", state:history "'one line' --output", 1, true)
end))

it("takes any bytes as a name, an error or output, and shows them as text", with_state(function(state)
  local SCRIPT <const> = [[
    local ODD = "'); --\0\255\27[2J\u{9b}é\n2100-01-01"
    local task = sched.every_rate(0, "1h", function() io.write(ODD); error(ODD, 0) end, { name = ODD })
    for _, last in ipairs { "a", "b" } do sched.every_rate("1h", nothing, { name = ("long"):rep(5000) .. last }) end
    recorded(1, "failed")
    assert(task:info().runs == 1)
    sched.shutdown()
  ]]
  state:run(SCRIPT)
  state:run(SCRIPT)
  local STORED <const> = "'); --\\x00\\xff\27[2J\u{9b}é\n2100-01-01"
  local run = assert(state:runs()[1])
  assert.same({ STORED, STORED, "'); --\u{fffd}\u{fffd}\27[2J\u{9b}é\n2100-01-01" },
    { run.task, run.error, run.output })
  assert.equal("3", state:sql "SELECT count(DISTINCT name) FROM sched_tasks")
  assert.not_matches("[^\n -~]", state:history "--json --output")
  local shown = state:history "--output"
  assert.not_matches("[\0-\9\11-\31\255]", shown)
  assert.matches("\n    | '); --\\x00\\xff\\x1b[2J\\xc2\\x9b\\xc3\\xa9\n    | 2100-01-01\n", shown, 1, true)
end))

it("keeps 1,000 runs of a task and 30 days, or what --keep says", with_state(function(state)
  state:run [[
    sched.every_rate(0, 1e-6, function(task) print(task:info().runs + 1) end, { name = "busy", times = 1010 })
    for _, name in ipairs { "29", "31" } do sched.submit(nothing, { name = name }) end
  ]]
  local outputs = state:list("output", "busy")
  assert.same({ 1000, "11\n", "1010\n" }, { #outputs, outputs[1], outputs[1000] })
  for _, days in ipairs { 29, 31 } do
    state:sql(("UPDATE sched_runs SET started = started - %d WHERE task = '%d'"):format(days * DAY * 1000000, days))
  end
  local AGAIN <const> = "sched.submit(nothing, { name = 'busy' })"
  state:run(AGAIN, { options = "--keep '2 months, 3 runs'" })
  assert.same({ "31", "29", "busy", "busy", "busy" }, state:list "task")
  state:run(AGAIN)
  assert.same({ "29", "busy", "busy", "busy", "busy" }, state:list "task")
  state:run("sched.every_rate(0, 1e-6, nothing, { name = 'busy', times = 1010 })", { options = "--keep 90d" })
  assert.equal("1014", state:sql "SELECT count(*) FROM sched_runs WHERE task = 'busy' AND duration > 0")
end))

it("shares a database with a queue, and records its handlers", with_state(function(state)
  for i = 1, 2 do
    state:run(([[
      local queue = sched.queue(WHERE)
      queue:handle("greet", function(name) print(name) end, { concurrency = 2 })
      queue:submit("greet", "guest %d")
      recorded(%d)
      eventually(function() return queue:stats().running == 0 end)
      sched.shutdown()
    ]]):format(i, i))
  end
  assert.same({ "greet guest 1\n", "greet guest 2\n" }, state:list "task output")
end))
