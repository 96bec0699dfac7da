local with_state = ...

it("starts while its file is away, and catches up when it is back", with_state(function(state)
  state.where = state.folder.path .. "/disk/state.db"
  assert(os.execute(("mkdir '%s/disk'"):format(state.folder.path)))
  local TASKS <const> = [[
    local missed = sched.every_rate("1h", nothing, { name = "missed" })
    local paused = sched.every_rate("1h", nothing, { name = "paused" })
    local busy = sched.every_rate(0, "1h", nothing, { name = "busy" })
  ]]
  state:run(TASKS .. "paused:pause(); recorded(1); sched.shutdown(); sched.run()")
  state:sql "UPDATE sched_tasks SET due = due - 7200000000 WHERE name = 'missed'"
  assert(os.rename(state.folder.path .. "/disk", state.folder.path .. "/away"))
  local result = state:run(TASKS .. [[
    eventually(function() return busy:info().runs == 1 end)
    assert(missed:info().runs == 0 and os.rename("away", "disk"))
    recorded(3)
    assert(missed:info().runs == 1 and paused:info().state == "paused")
    sched.shutdown()
  ]])
  assert.matches("cannot read the state .* not restored and not recorded for now: No such file", result.stderr)
  assert.same({ "busy", "busy", "missed" }, state:list "task")
  assert.equal("2", state:sql "SELECT total_runs FROM sched_tasks WHERE name = 'busy'")
end))

it("runs jobs while the disk is full, and records them once there is room #linux", with_state(function(state)
  state:run [[
    sched.submit(nothing, { name = "before" })
    recorded(1)
    sh "prlimit --pid $PPID --fsize=1000:"
    sched.every_rate(0, "1ms", nothing, { name = "tick", times = 5 }):get()
    logged "cannot write the state"
    sh "prlimit --pid $PPID --fsize=unlimited:"
  ]]
  assert.equal(5, #state:runs "tick")
end))

it("refuses a second host that reaches the file by another path #slow", with_state(function(state)
  state:run [[
    assert(sched.exec { "ln", "-s", WHERE, "link.db" }.ok)
    assert(sched.exec { SCHED, "--state", "link.db", "-e", "" }.stderr:find "another host is using it")
  ]]
end))

it("exits while the database is locked, and says what was not recorded #slow", with_state(function(state)
  local result = state:run [[
    HELD = lock()
    sched.every_rate(0, "1ms", nothing, { name = "tick", times = 3 }):get()
    os.exit(0)
  ]]
  assert.matches('3 runs that started from %S+ to %S+: 3 of "tick"\n', result.stderr)
end))

it("stops if it started while its file was away, and then finds another host there #slow", with_state(function(state)
  state:run [[
    assert(sched.exec { "ln", "-s", WHERE:match ".*/", "folder" }.ok)
    local second = sched.exec { SCHED, "--state", "mount/" .. WHERE:match "[^/]*$", "-e", [=[
      sched.every_rate("1h", function() end, { name = "hourly" })
      sched.submit(function() os.rename("folder", "mount"); sched.sleep "10ms"; print "finished" end)
    ]=] }
    assert(second.code == 1 and second.stdout == "finished\n", second.stderr)
    assert(second.stderr:find "so this host stops: another host is using it", second.stderr)
  ]]
end))
