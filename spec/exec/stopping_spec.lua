local script = require "spec.support.script"
local holds, launches = script.holds, script.launches

-- Each writes its number to a file once it is ready for signals.
local PROGRAMS <const> = [[
  local PARENT = "sleep 200 & echo $! >descendant; echo $$ >pid; wait"
  local FAMILY, STUBBORN = "trap wait TERM; " .. PARENT, "trap '' TERM; " .. PARENT
  local function all_ended()
    assert(reaped(pid_in "pid"))
    eventually(function() return dead(pid_in "descendant") end)
  end
]]

describe("stopping a program", function()
  it("sends TERM at its timeout, and never early", holds [[
    local start = sched.now()
    local result = sched.exec({ "sleep", 200 }, { timeout = "30ms", kill_after = math.huge })
    assert(sched.now() - start >= 0.03)
    assert(result.timed_out and not result.ok and result.signal == 15 and not result.code)
    assert(not sched.exec({ "true" }, { timeout = "1h" }).timed_out)
  ]])

  -- A timeout cannot wait for the program to be ready, so it grows until the program was.
  local UNTIL_READY <const> = [[
    local function time_out(line, kill_after)
      for doublings = 0, 12 do
        local timeout, start = 0.03 * 2 ^ doublings, sched.now()
        local result = sh(line .. "; echo ready; while :; do sleep 0.01; done",
          { timeout = timeout, kill_after = kill_after })
        if result.stdout:find "^ready" then return result, sched.now() - start - timeout end
      end
    end
  ]]

  it("sends KILL once kill_after has passed", holds(UNTIL_READY .. [[
    local result, overtime = time_out("trap '' TERM", "40ms")
    assert(result.timed_out and result.signal == 9 and overtime >= 0.04)
  ]]))

  it("is not ok after a timeout, even with status 0", holds(UNTIL_READY .. [[
    local result = time_out("trap 'echo bye; exit 0' TERM", "1h")
    assert(result.timed_out and not result.ok and result.code == 0)
    assert(result.stdout == "ready\nbye\n")
  ]]))

  for _, place in ipairs { "home", "worker" } do
    it("ends the group before a cancelled run ends, on " .. place, holds(PROGRAMS .. [[
      local task = sched.submit(function()
        pcall(sh, STUBBORN, { kill_after = "10ms" })
        touch "went on"
      end, { on = arg[1] })
      pid_in "pid"
      assert(task:cancel(true) and task:wait() and not read "went on")
      all_ended()
    ]], { args = { place } }))
  end

  it("does so where the job cannot yield", holds(PROGRAMS .. [[
    local task = sched.submit(function() coroutine.wrap(sh)(FAMILY) end, { on = "worker" })
    pid_in "pid"
    assert(task:cancel(true) and task:wait())
    all_ended()
  ]]))

  it("ends it at the task's timeout, before the next attempt", holds [[
    local task = sched.submit(function()
      local earlier = (read "pid" or ""):match "%d+"
      if earlier and not reaped(earlier) then touch "overlapped" end
      sh("trap '' TERM; echo $$ >pid; exec sleep 200", { kill_after = "30ms" })
    end, { timeout = "40ms", retry = { attempts = 3, delay = 0 } })
    local ok, why = pcall(task.get, task)
    assert(not ok and why.kind == "timeout" and not read "overlapped")
  ]])

  it("wakes a stopped program to take TERM", holds [[
    local task = sched.submit(function()
      sh("trap 'exit' TERM; echo $$ >pid; kill -STOP $$", { kill_after = math.huge })
    end)
    local pid = pid_in "pid"
    eventually(function() return read("/proc/" .. pid .. "/stat"):find "%) T " end)
    assert(task:cancel(true) and task:wait() and reaped(pid))
  ]])

  it("gives descendants until kill_after, though the program has exited", holds [[
    local function abandon(descendant, kill_after)
      os.remove "pid"
      local task = sched.submit(function()
        sh("sh -c \"$INNER\" & wait", { env = { INNER = descendant }, kill_after = kill_after })
      end)
      local pid = pid_in "pid"
      assert(task:cancel(true) and task:wait())
      touch "go"
      eventually(function() return dead(pid) end)
    end
    abandon("trap '' TERM; echo $$ >pid; until [ -e go ]; do sleep 0.01; done; echo && >tidy", "1h")
    assert(read "tidy")
    abandon("trap '' TERM; echo $$ >pid; exec sleep 200", "10ms")
  ]])

  it("lets a <close> handler start a program after the interrupt", holds [[
    local task = sched.submit(function()
      local _ <close> = setmetatable({}, { __close = function() sh ">tidy" end })
      sh "echo $$ >pid; exec sleep 200"
    end)
    pid_in "pid"
    assert(task:cancel(true) and task:wait() and read "tidy")
  ]])

  it("ends the group when the grace period does", launches(PROGRAMS .. [[
    sched.submit(function() sh(STUBBORN, { kill_after = "1h" }) end)
    sched.submit(function() pid_in "pid"; signal() end)
  ]], PROGRAMS .. [[
    local result = sched.exec { arg[-1], "--grace", "10ms", "inner.lua" }
    assert(result.code == 1 and result.stderr:find "interrupting", result.stderr)
    all_ended()
  ]]))

  it("ends the script's own program at a signal", launches(PROGRAMS .. [[
    sched.submit(function() pid_in "pid"; signal() end, { on = "worker" })
    sh(FAMILY)
  ]], PROGRAMS .. [[
    assert(launch(":").ok)
    all_ended()
  ]]))

  for _, place in ipairs { "home", "worker" } do
    it("ends the group when the Lua state closes, on " .. place, launches(PROGRAMS .. ([[
      sched.submit(function() sh(STUBBORN, { kill_after = "20ms" }) end, { on = %q })
      pid_in "pid"
    ]]):format(place), PROGRAMS .. [[
      assert(launch(":", "lua5.4").ok)
      all_ended()
    ]]))
  end
end)
