local with_state = ...
local command = require "spec.support.command"

local HOUR <const>, DAY <const> = 3600, 86400

it("picks runs by name, outcome and number", with_state(function(state)
  state:run [[
    for _, name in ipairs { "a", "b", "a", "-c" } do
      pcall(function() sched.submit(function() assert(name ~= "b") end, { name = name }):get() end)
    end
  ]]
  assert.same({ "a", "a" }, state:list("task", "a"))
  assert.same({ "-c" }, state:list("task", "-- -c"))
  assert.same({ "b" }, state:list("task", "--failed"))
  assert.same({ "a", "-c" }, state:list("task", "-n 2"))
  assert.matches("%-c .*\nThere are more runs; use %-n.\n$", state:history "-n 1")
  assert.equal("There are no such runs.\n", state:history "a --failed")
  assert.equal("[]\n", state:history "z --json")
end))

it("takes --since as people type it", with_state(function(state)
  state:run "sched.submit(nothing, { name = 'now' })"
  local now = os.time()
  for _, age in ipairs { 90 * 60, 2.5 * DAY, 8.5 * DAY, 40 * DAY } do
    state:sql(("INSERT INTO sched_runs VALUES (%d, 'old', 1, 1, 'succeeded', 0, 0, NULL, NULL, NULL)")
      :format((now - age) * 1e6))
  end
  for since, count in pairs {
    ["1h"] = 1, [" 2 Hours ago "] = 2, ["-2h"] = 2, ["an hour ago"] = 1, ["3 days"] = 3, ["last week"] = 3,
    ["1 month"] = 4, ["last year"] = 5, Yesterday = 2, ["yesterday at 9am"] = 2,
    [tostring(now - 2 * HOUR)] = 2, ["@0"] = 5,
    [os.date("!%F", now - 4 * DAY)] = 3, [os.date("!%F %H:%M", now - 2 * HOUR)] = 2,
    [os.date("!%FT%TZ", now - HOUR)] = 1, [os.date("!%H:%M", now - 2 * HOUR)] = 2,
    [os.date("!%A", now - 4 * DAY)] = 3, [os.date("!last %a %H:%M", now - 7 * DAY + 600)] = 3,
  } do
    assert.equal(count, #state:runs("--since " .. command.quote(since)), since)
  end
  for since, problem in pairs {
    ["2"] = "needs a unit", soon = "write it like", ["2031-02-30"] = "no such date", [""] = "write it like",
    ["25:00"] = "write it like", ["1799081154938"] = "too many",
  } do
    local result = state:sched("history --since " .. command.quote(since))
    assert.same({ 2, true }, { result.status, result.stderr:find(problem) ~= nil }, since)
  end
end))

it("takes --keep as people type it", with_state(function(state)
  local function left(keep)
    state:sql(([[DELETE FROM sched_runs; WITH days (n) AS (VALUES (400), (100), (40), (10), (1)) INSERT INTO sched_runs
      SELECT (%d - n * 86400) * 1000000, 'a', 1000 - row_number() OVER (ORDER BY n), 1,
        'failed', 0, 0, NULL, NULL, NULL FROM days]]):format(os.time()))
    state:run("sched.submit(nothing, { name = 'a' })", { options = keep })
    return tonumber(state:sql "SELECT count(*) FROM sched_runs")
  end
  state:run "sched.submit(nothing, { name = 'a' })"
  for keep, count in pairs {
    ["7d"] = 2, ["' 6 Months '"] = 5, ["2"] = 2, ["'1,000 runs'"] = 6, forever = 6, ["2y,4"] = 4, ["90d,100"] = 4,
    ["'1 run' --keep 1y"] = 1, ["'5 weeks, 6 days'"] = 4,
  } do
    assert.equal(count, left("--keep " .. keep), keep)
  end
end))

it("explains bad usage", function()
  for problem, words in pairs {
    ["needs the host's %-%-state"] = { "history" },
    ["%-%-keep needs %-%-state"] = { "--keep", "7d", "-e", "" },
    ["write months or minutes"] = { "--state", "x", "--keep", "6m", "-e", "" },
    ["at least one run"] = { "--state", "x", "--keep", "0", "-e", "" },
    ["give a time, a number of runs or both"] = { "--state", "x", "--keep", "-3 days", "-e", "" },
    ["run starts no host"] = { "--state", "x", "run", "jobs.lua", "a" },
  } do
    local result = command.raw(words)
    assert.equal(2, result.status)
    assert.matches(problem, result.stderr)
  end
  for where, problem in pairs { [":memory:"] = "remember nothing", ["me:secret@db"] = "must begin with postgresql" } do
    local result = command.raw { "--state", where, "-e", "print 'ran'" }
    assert.same({ 1, "" }, { result.status, result.stdout })
    assert.matches(problem, result.stderr)
    assert.not_matches("secret", result.stderr)
  end
end)

it("has a run's outcome once `sched trigger --wait` has returned #slow", with_state(function(state)
  state:run([[
    sched.every_rate("1h", nothing, { name = "backup" })
    for _ = 1, 5 do
      assert(sched.exec { SCHED, "trigger", "backup", "--wait", "--control", "control" }.ok)
      assert(sql "SELECT outcome FROM sched_runs GROUP BY outcome" == "succeeded")
    end
    assert(sql "SELECT count(*) FROM sched_runs" == "5")
    local held = lock()
    assert(sched.exec { SCHED, "trigger", "backup", "--wait", "--control", "control" }.ok)
    held:close()
    sched.shutdown()
  ]], { options = "--control control" })
end))

it("shows a failure's traceback with --output and in --json", with_state(function(state)
  state:run [[
    local function dump() error("no \27[2J disk") end
    pcall(function() sched.submit(function() dump() end, { name = "backup" }):get() end)
    sched.submit(nothing, { name = "fine" }):get()
  ]]
  assert.not_matches("dump", state:history())
  assert.matches("disk\n    ! stack traceback:\n.*    ! +jobs.lua:1: in %a+ 'dump'\n", state:history "--output")
  assert.not_matches("\27", state:history "--output")
  assert.matches("in %a+ 'dump'", state:history "backup --json")
  assert.matches('"traceback": null', state:history "fine --json")
end))
