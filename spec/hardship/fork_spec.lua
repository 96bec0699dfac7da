local script = require "spec.support.script"
local unless_under = require "spec.executor.support".unless_under

local function holds(source)
  return script.holds([[local fork = require "fork" ]] .. source, { lua = true })
end

describe("a forked process", function()
  -- Had they one doorbell, each child would swallow some of the others' rings, and hang.
  it("schedules beside its siblings, if nothing was scheduled before", holds [[
    local children = {}
    for i = 1, 4 do
      children[i] = fork(function()
        for n = 1, 500 do assert(sched.submit(function() return n end):get() == n) end
      end)
    end
    for _, status in ipairs(children) do assert(status() == 0) end
  ]])

  for name, before in pairs {
    ["a worker"] = "sched.prestart()",
    ["the timers"] = "sched.after(1000, print, { on = 'home' })",
    ["a program"] = "sh 'true'",
  } do
    it("is refused a wait once a thread had started for " .. name, holds(before .. [[
      assert(fork(function() raises("fork before scheduling anything", sched.run) end)() == 0)
      sched.shutdown_now()
    ]]))
  end

  it("is refused a wait under the command", script.holds [[
    assert(require "fork"(function() raises("run it with lua5.4", sched.sleep, 0) end)() == 0)
  ]])

  -- LeakSanitizer looks for the parent's threads when the child exits.
  unless_under("asan", it)("leaves its parent's programs alone when it exits", holds [[
    local task = sched.submit(function() return sh "echo $$ >pid; until [ -e go ]; do sleep 0.01; done" end)
    pid_in "pid"
    assert(fork(function() os.exit(3) end)() == 3)
    touch "go"
    assert(task:get().ok)
  ]])
end)
