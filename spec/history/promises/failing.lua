local with_state = ...

it("runs jobs while the database is locked, and records them afterwards", with_state(function(state)
  state:run [[
    local held = lock()
    sched.every_rate(0, "1ms", nothing, { name = "tick", times = 20 }):get()
    held:close()
  ]]
  assert.equal(20, #state:runs())
end))

it("bounds what waits, spares a quiet task, and says what was not recorded #slow", with_state(function(state)
  local result = state:run [[
    local held, line = lock(), ("x"):rep(65535) .. "\n"
    sched.every_rate(0, 1e-6, function() sched.log("debug", line) end, { name = "flood", times = 600 }):get()
    sched.submit(nothing, { name = "backup" }):get()
    logged "so jobs go on, not recorded for now"
    held:close()
    logged "is being recorded again"
  ]]
  local lost = 0
  for count in result.stderr:gmatch 'not recorded in the state "[^\n]*: (%d+) of "flood"\n' do lost = lost + count end
  assert.is_true(lost > 300)
  assert.equal(600 - lost, tonumber(state:sql "SELECT count(*) FROM sched_runs WHERE task = 'flood'"))
  assert.same({ "succeeded" }, state:list("outcome", "backup"))
end))

it("refuses a second host, which runs nothing #slow", with_state(function(state)
  state:run [[
    local task = sched.every_rate("1h", nothing, { name = "hourly" })
    local second = sched.exec { SCHED, "--state", WHERE, "-e", "print 'ran'" }
    assert(second.code == 1 and second.stdout == "" and second.stderr:find "another host is using it", second.stderr)
    task:trigger()
    recorded(1)
    sched.shutdown()
  ]]
end))

it("starts after a crash, though a program of the dead host lives on", with_state(function(state)
  state:crash "os.execute 'sleep 100 >/dev/null 2>&1 & echo $! >orphan'; crash()"
  finally(function() os.execute("kill " .. state.orphan) end)
  state.orphan = state:read "orphan"
  assert.equal("", state:run "sched.submit(nothing, { name = 'again' })".stderr)
  assert.same({ "again" }, state:list "task")
end))
