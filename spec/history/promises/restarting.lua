local with_state = ...

local HOUR <const>, MIDNIGHT <const> = 3600, 4102444800 -- of 2100-01-01, in UTC

-- `show` prints a task's state, runs, failures, missed runs, and whole minutes from midnight to its next run.
local SHOW <const> = ([[
  local function show(...)
    for _, task in ipairs { ... } do
      local info = task:info()
      local time = info.due and sched.time() + info.due - sched.now() - %d
      print(("%%s %%d %%d %%d %%s"):format(info.state, info.runs, info.failures, info.missed,
        time and math.tointeger((time + 20) // 60) or "-"))
    end
    sched.shutdown()
  end
  local function settle()
    eventually(function()
      local before = sched.stats()
      for _, task in ipairs(sched.tasks()) do
        local info = task:info()
        if info.state == "pending" and (info.due or 0) <= sched.now() then return false end
      end
      local after = sched.stats()
      return before.active + after.active == 0 and before.completed == after.completed
    end)
  end
]]):format(MIDNIGHT):gsub("\n", " ")

local function at(state, hours, source, how)
  how = setmetatable({ at = MIDNIGHT + math.floor(hours * HOUR) }, { __index = how })
  return state:run(SHOW .. source, how).stdout
end

it("follows `missed` for what fell due meanwhile", with_state(function(state)
  local SCRIPT <const> = [[
    local tasks = {}
    for _, missed in ipairs { "default", "all", "once", "skip" } do
      local given = missed ~= "default" and missed or nil
      tasks[#tasks + 1] = sched.cron("0 * * * *", nothing, { name = "cron " .. missed, missed = given, tz = "UTC" })
      tasks[#tasks + 1] = sched.every_rate("1h", nothing, { name = "rate " .. missed, missed = given })
    end
    tasks[#tasks + 1] = sched.every_delay("1h", nothing, { name = "delay" })
    settle()
    show(table.unpack(tasks))
  ]]
  at(state, 0, SCRIPT)
  assert.equal(("pending 0 0 0 60\n"):rep(9), at(state, 0.5, SCRIPT))
  local after = ("pending 1 0 999 60060\n"):rep(2) .. ("pending 1000 0 0 60060\n"):rep(2)
    .. ("pending 1 0 999 60060\n"):rep(2) .. ("pending 0 0 1000 60060\n"):rep(2) .. "pending 1 0 0 60090\n"
  assert.equal(after, at(state, 1000.5, SCRIPT))
  assert.equal(after, at(state, 1000.6, SCRIPT))
end))

it("keeps a pause, a new time, a retry and jitter through a crash", with_state(function(state)
  local TASKS <const> = [[
    local paused = sched.cron("0 * * * *", nothing, { name = "paused", tz = "UTC" })
    local moved = sched.cron("0 * * * *", nothing, { name = "moved", tz = "UTC" })
    local later = sched.every_rate("1h", nothing, { name = "later" })
    local failing = sched.every_rate(0, "9h", error, { name = "failing", retry = { attempts = 2, delay = "3h" } })
    local jittered = sched.cron("0 12 * * *", nothing, { name = "jittered", tz = "UTC", jitter = "11h" })
  ]]
  local first = at(state, 0, TASKS .. [[
    paused:pause(); moved:reschedule "4h"; later:reschedule "5h"
    recorded(1, "failed")
    print(jittered:info().time)
    crash()
  ]], { status = 137 })
  assert.equal(first .. "paused 0 0 0 60\npending 0 0 0 240\npending 0 0 0 300\npending 1 1 0 180\n",
    at(state, 0.5, TASKS .. "print(jittered:info().time) show(paused, moved, later, failing)"))
  assert.equal("pending 0 0 0 240\npending 2 2 0 540\n",
    at(state, 3.5, TASKS .. "settle() paused:resume() show(paused, failing)"))
  assert.same({ "failing 1", "failing 2" }, state:list "task attempt")
end))

it("does not repeat what has finished, but does what the script submits", with_state(function(state)
  local SCRIPT <const> = [[
    local tasks = {
      sched.after("1h", nothing, { name = "after" }),
      sched.at("2100-01-01 01:00Z", nothing, { name = "at" }),
      sched.at("2100-01-01 01:00Z", nothing, { name = "skipped", missed = "skip" }),
      sched.every_rate(0, "1h", nothing, { name = "twice", times = 2 }),
      sched.after("1h", nothing, { name = "cancelled" }),
    }
    if AT % 86400 == 0 then tasks[5]:cancel() end
    assert(sched.submit(function() return 42 end, { name = "submit" }):get() == 42)
    settle()
    sched.shutdown_now()
  ]]
  for _, hours in ipairs { 0, 2, 4 } do at(state, hours, SCRIPT) end
  local names = state:list "task"
  table.sort(names)
  assert.same({ "after", "at", "submit", "submit", "submit", "twice", "twice" }, names)
end))

it("repeats a run that was cut short only if it is a one-shot or has attempts left", with_state(function(state)
  local TASKS <const> = [[
    local function work() if AT % 86400 == 0 then sched.sleep(100) end end
    local plain = sched.every_rate(0, "1h", work, { name = "plain" })
    local retried = sched.every_rate(0, "1h", work, { name = "retried", retry = 2 })
    sched.at("2099-01-01", work, { name = "once" })
  ]]
  for _, ending in ipairs { { "crash()", 137, "crashed", 1 }, { "signal 'TERM'", 1, "interrupted", 0 } } do
    at(state, 0, TASKS .. "recorded(3, 'running') " .. ending[1], { status = ending[2], options = "--grace 0" })
    assert.equal(("pending 1 %d 0 60\npending 2 %d 0 60\n"):format(ending[4], ending[4]),
      at(state, 0.5, TASKS .. "settle() show(plain, retried)"))
    local runs = state:list "task attempt outcome"
    table.sort(runs)
    assert.same({ "once 1 " .. ending[3], "once 1 succeeded", "plain 1 " .. ending[3], "retried 1 " .. ending[3],
      "retried 2 succeeded" }, runs)
    state.where = state.store.fresh()
  end
end))

it("starts afresh a task that has another schedule, or that was removed", with_state(function(state)
  at(state, 0, [[
    sched.every_rate(0, "1h", nothing, { name = "retimed" })
    sched.every_rate("1h", nothing, { name = "paused" }):pause()
    sched.cron("0 1 * * MON-SUN", nothing, { name = "reworded", tz = "UTC" })
    sched.every_rate("1h", nothing, { name = "removed" })
    settle()
    sched.shutdown()
  ]])
  local TASKS <const> = [[
    local retimed = sched.every_rate("3h", nothing, { name = "retimed" })
    local paused = sched.every_rate("3h", nothing, { name = "paused" })
    local reworded = sched.cron("00 01 * * 0-6", nothing, { name = "reworded", tz = "UTC" })
  ]]
  assert.equal("pending 0 0 0 300\npaused 0 0 0 300\npending 1 0 0 1500\n",
    at(state, 2, TASKS .. "settle() show(retimed, paused, reworded)"))
  assert.equal("pending 0 0 0 240\n", at(state, 3, "show(sched.every_rate('1h', nothing, { name = 'removed' }))"))
end))

it("forgets nothing because a script failed to load", with_state(function(state)
  local TASK <const> = "local task = sched.every_rate('1h', nothing, { name = 'hourly' }) settle() show(task)"
  at(state, 0, TASK)
  at(state, 2, "error 'a typo'", { status = 1 })
  assert.equal("pending 1 0 1 180\n", at(state, 2.5, TASK))
end))

it("pairs tasks that share a name in order, and knows those that come after loading", with_state(function(state)
  local SCRIPT <const> = [[
    local first = sched.every_rate(AT % 86400 + 600, "5h", nothing, { name = "twin" })
    local second = sched.every_rate(AT % 86400 + 1200, "5h", nothing, { name = "twin" })
    sched.sleep(0)
    local late = sched.every_rate("1h", nothing, { name = "late" })
    sched.every_rate("1h", nothing, { name = "passing" }):cancel()
    show(first, second, late)
  ]]
  local before = at(state, 0, SCRIPT)
  assert.equal("pending 0 0 0 10\npending 0 0 0 20\npending 0 0 0 60\n", before)
  at(state, 0.05, "")
  assert.equal("late|pending\ntwin|removed\ntwin|removed", state:sql "SELECT name, state FROM sched_tasks ORDER BY 1")
  state:sql "UPDATE sched_tasks SET state = 'pending'"
  assert.equal(before, at(state, 0.1, SCRIPT))
end))

it("waits no longer, and repeats nothing, if the clock has gone back", with_state(function(state)
  local TASKS <const> = [[
    local rate = sched.every_rate("1h", nothing, { name = "rate" })
    local cron = sched.cron("0 * * * *", nothing, { name = "cron", tz = "UTC" })
    settle()
    show(rate, cron)
  ]]
  at(state, 0.75, TASKS)
  assert.equal("pending 0 0 0 105\npending 1 0 0 120\n", at(state, 1.25, TASKS))
  assert.equal("pending 0 0 0 75\npending 1 0 0 120\n", at(state, 0.75, TASKS))
end))

it("follows tasks through a reload, one of them in a run", with_state(function(state)
  local KEPT <const> = [[
    local gate = sched.shared "gate"
    local kept = sched.every_rate(0, "1h", function()
      print "before"
      eventually(function() return gate:get "open" end)
      print "after"
    end, { name = "kept" })
    sched.after(0.001, nothing, { name = "finished" })
  ]]
  local ADDED <const> = "local added = sched.every_rate('2h', nothing, { name = 'added' }) "
  state:crash(KEPT .. [[
    sched.every_rate("1h", nothing, { name = "removed" })
    recorded(1)
    recorded(1, "running")
    signal "HUP"
  ]], { next = KEPT .. ADDED .. [[
    added:pause()
    sched.sleep(0)
    gate:set("open", true)
    recorded(2)
    eventually(function() return kept:info().runs == 1 end)
    kept:trigger()
    recorded(3)
    crash()
  ]] })
  assert.equal("added|0|pending\nfinished|0|finished\nkept|0|pending\nremoved|0|removed",
    state:sql "SELECT name, ordinal, state FROM sched_tasks ORDER BY 1")
  assert.equal("2\tpaused\n",
    state:run(KEPT .. ADDED .. "print(kept:info().runs, added:info().state) sched.shutdown()").stdout)
  assert.same({ "before\nafter\n", "before\nafter\n" }, state:list("output", "kept"))
end))

it("serves a script from standard input, and leaves a virtual clock's tasks out", with_state(function(state)
  state:write("stdin.lua", [[
    sched.sleep(0)
    sched.submit(function() end, { name = "real" })
    local pool = sched.new { clock = "virtual" }
    pool.after(1, function() end, { name = "virtual" })
    pool.advance(2)
  ]])
  assert.equal(0, state:sched("- ", "sh -c 'exec \"$@\" <stdin.lua' sh").status)
  assert.same({ "real" }, state:list "task")
end))

it("catches up a crontab's entry that has moved, and runs @reboot at each start", with_state(function(state)
  local ENTRY <const> = "0 3 * * * echo nightly\n"
  local function stop_after(count)
    return ("DB=%s\nRUNS=%d\nSQL=SELECT count(duration) FROM sched_runs\n"):format(state.where, count)
      .. [[@reboot until [ "$(sqlite3 "$DB" "$SQL" 2>&1)" = $RUNS ]; do sleep 0.01; done; kill $PPID]] .. "\n"
  end
  state:write("crontab", ENTRY .. stop_after(0))
  assert.equal(0, state:sched "crontab crontab".status)
  state:sql "UPDATE sched_tasks SET due = due - 86400000000"
  state:write("crontab", "# moved\n" .. stop_after(2) .. ENTRY)
  assert.equal(0, state:sched "crontab crontab".status)
  local runs = state:list "outcome output"
  table.sort(runs)
  assert.same({ "succeeded ", "succeeded ", "succeeded nightly\n" }, runs)
end))
