local cjson = require "cjson"
local command = require "spec.support.command"
local support = require "spec.executor.support"

local TIME <const> = "%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%d%.%d%d%d[Z+-][%d:]*"

local function decode(log)
  assert.not_matches("[^\n -~]", log)
  local entries = {}
  for line in log:gmatch "(.-)\n" do entries[#entries + 1] = cjson.decode(line) end
  return entries
end

local function entries_of(source, options)
  return decode(command.run(source, { options = "--log-format json " .. (options or "") }).stderr)
end

-- Runs a shell line beside the script, in which "$SCHED" is the command.
local function shell(line, source)
  return command.run([[os.exit(os.execute(("SCHED=%q sh line.sh"):format(arg[-1])))]],
    { files = { ["line.sh"] = line, ["inner.lua"] = source } })
end

describe("the log as text", function()
  it("has the time, level, task, attempt and duration", function()
    local log = command.run([[sched.submit(function(task)
      sched.log("info", "trying", { n = 1 })
      if task:info().attempt == 1 then error("no route", 0) end
    end, { name = "health", retry = { delay = 0 } })]]).stderr
    assert.matches("^" .. TIME .. ' info: task "health" says: trying n=1\n'
      .. TIME .. ' error: task "health" failed %(attempt 1 of 3%): no route %(after [%d.]+[um]?s%)\n'
      .. "    stack traceback:.*\n"
      .. TIME .. ' info: task "health" says: trying n=1 %(attempt 2%)\n$', log)
  end)

  it("shows a terminal nothing but text", function()
    local log = command.run([[sched.log("info", "é\27[2J\u{9b}\xff\xed\xa0\x80\nb")]]).stderr
    assert.matches([[ info: é\x1b[2J\xc2\x9b\xff\xed\xa0\x80]] .. "\n    b\n", log, 1, true)
  end)

  it("is in colour only on a terminal, and without NO_COLOR #linux", function()
    local function has_colour(environment)
      local line = environment .. [[ TERM=xterm script -qec '"$SCHED" inner.lua' /dev/null]]
      local output = shell(line, [[sched.log("error", "red")]]).stdout
      assert.matches("red", output)
      return output:find "\27%[" ~= nil
    end
    assert.same({ true, false }, { has_colour "NO_COLOR=", has_colour "NO_COLOR=1" })
  end)
end)

describe("the log as JSON", function()
  it("has a member for each part, and the duration spans a run's waits", function()
    local entry = entries_of([[
      local pool = sched.new { clock = "virtual" }
      pool.submit(function() pool.sleep(2.5) error("no route", 0) end, { name = "health" }):wait()
    ]])[1]
    assert.matches("^" .. TIME .. "$", entry.time)
    assert.matches("^failed: no route\nstack traceback:", entry.message)
    entry.time, entry.message = nil, nil
    assert.same({ level = "error", task = "health", attempt = 1, duration = 2.5 }, entry)
  end)

  it("keeps the types of fields, which cannot replace its own members", function()
    local entry = entries_of([[
      local loop = {}
      loop.again = loop
      sched.log("info", "sent", { n = 2, ok = true, to = { "a", { b = 0.5 } }, level = "mine",
        nan = 0 / 0, loop = loop, [7] = setmetatable({}, { __tostring = function() return "x" end }) })
    ]])[1]
    assert.matches("nan", entry.nan)
    assert.matches("^table: ", entry.loop.again)
    entry.time, entry.nan, entry.loop = nil, nil, nil
    assert.same({ level = "info", message = "sent", n = 2, ok = true, to = { "a", { b = 0.5 } },
      ["fields.level"] = "mine", ["7"] = "x" }, entry)
  end)

  it("cuts large fields short, and makes an object of a table that is not a list", function()
    local entries = entries_of([[
      sched.log("info", "wide", { list = { ("x"):rep(2000):byte(1, -1) } })
      local deep = {}
      for _ = 1, 20 do deep = { d = deep } end
      sched.log("info", "deep", deep)
      sched.log("info", "mixed", { "first", table = { 1, k = 2 } })
    ]])
    assert.same({ 1000, "..." }, { #entries[1].list, entries[1].list[1000] })
    assert.matches("^table: ", entries[2].d.d.d.d.d.d.d.d)
    assert.same({ "first", { ["1"] = 1, k = 2 } }, { entries[3]["1"], entries[3].table })
  end)

  it("stays valid whatever the bytes", function()
    local odd, clean = [["é\"\27\xff\n"]], 'é"\27\u{fffd}\n'
    local entry = entries_of(([[local odd = %s
      sched.submit(function() sched.log("info", odd, { [odd] = odd }) end, { name = odd })
    ]]):format(odd))[1]
    assert.same({ clean, clean, clean }, { entry.task, entry.message, entry[clean] })
  end)

  it("has the script's own error too", function()
    assert.equal("jobs.lua:1: bad", entries_of("error 'bad'")[1].message)
  end)

  it("is quiet about runs that succeed, and about levels that are not asked for", function()
    local function messages(options)
      local all = {}
      for i, entry in ipairs(entries_of([[sched.log("debug", "d") sched.log("warning", "w")
        sched.submit(function() end)]], options)) do all[i] = entry.message end
      return all
    end
    assert.same({ "d", "w" }, messages())
    assert.same({ "w" }, messages "--log-level warning")
    assert.same({ "d", "w", "succeeded" }, messages "--log-level trace")
  end)
end)

describe("a flood of failures", function()
  local function assert_summarised(failures, source)
    local entries, total = entries_of(source), 0
    for _, entry in ipairs(entries) do total = total + (entry.failures or 1) end
    assert.equal(failures, total)
    assert.is_true(#entries < failures * 0.9)
    return entries
  end

  it("of one task is summarised, even at os.exit, and hides no other task's", function()
    local entries = assert_summarised(301, [[
      sched.every_rate("1us", function() error("down", 0) end, { name = "t", times = 300 }):wait()
      sched.submit(error, { name = "rare" }):wait()
      os.exit(0)]])
    assert.equal("rare", entries[#entries - (entries[#entries].failures and 1 or 0)].task)
  end)

  it("of many tasks is summarised #slow", function()
    assert_summarised(5000, [[for i = 1, 5000 do sched.submit(error, { name = "t" .. i }) end]])
  end)
end)

describe("the log", function()
  -- The leak checker complains of the threads that a child lacks.
  local it_forks = support.unless_under("asan", it)

  it_forks("and the control socket outlive a forked child, which can log too", function()
    local result = command.run([[sched.log("info", "parent")
      require "fork"(function() sched.log("info", "child") os.exit(0) end)()
      print(os.execute "test -S control")]], { options = "--control control" })
    assert.matches("^true", result.stdout)
    assert.matches("info: parent\n.*info: child\n", result.stderr)
  end)

  it("says as JSON why the command cannot start", function()
    assert.matches("^cannot make the control socket", entries_of("", "--control no/such")[1].message)
  end)
end)

describe("a closed stdin or stdout", function()
  it("does not become a socket", function()
    local source = [[sched.log("info", tostring(os.execute "test -c /proc/$PPID/fd/0 -a -c /proc/$PPID/fd/1"))]]
    assert.matches("info: true", shell([["$SCHED" --control control inner.lua <&- >&-]], source).stderr)
  end)
end)

describe("a stderr that is", function()
  local CHATTER <const> = [[sched.submit(function()
    for i = 1, %d do sched.log("info", ("x"):rep(%d), { i = i }) end
    io.open("logged", "w"):close()
  end)]]
  local LATE_READER <const> = [["$SCHED" --log-format json inner.lua 2>&1 |
    { until [ -e logged ]; do sleep 0.02; done; %s; }]]

  it("slow holds up no job, and loses no line", function()
    local entries = decode(shell(LATE_READER:format "cat", CHATTER:format(2000, 100)).stdout)
    assert.equal(2000, #entries)
    for i, entry in ipairs(entries) do assert.equal(i, entry.i) end
  end)

  it("too slow is told how many lines were dropped #slow", function()
    local output = shell(LATE_READER:format [[sed 's/xx*//']], CHATTER:format(200, 100000)).stdout
    local entries = decode(output)
    assert.equal(200, #entries - 1 + entries[#entries].dropped)
  end)

  it("never read does not keep the command from ending #slow", function()
    local line = [[{ "$SCHED" inner.lua 2>&1; echo $? > status; } |
      until [ -s status ]; do sleep 0.05; done; cat status]]
    assert.equal("0\n", shell(line, CHATTER:format(2000, 100)).stdout)
  end)

  it("closed, or has lost its reader, does no harm", function()
    local source = [[repeat sched.sleep "1ms" until io.open "closed"
      local file = io.open("own", "w") sched.log("info", "lost") print "alive"]]
    local result = shell([[exec 3>&1
      "$SCHED" inner.lua 2>&1 >&3 | { exec <&-; touch closed; }
      "$SCHED" inner.lua 2>&-; cat own]], source)
    assert.equal(2, support.count(result.stdout, "alive"))
    assert.not_matches("lost", result.stdout)
  end)
end)
