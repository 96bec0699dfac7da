local script = require "spec.support.script"
local launches = script.launches

local PROGRAM <const> = [[
  sched.submit(function()
    sh "echo $$ >pid; exec sleep 200"
    touch "went on"
  end)
  pid_in "pid"
]]

describe("a program of sched.exec", function()
  for name, ending in pairs {
    ["the script"] = "os.exit(3)",
    ["a job"] = "sched.submit(function() os.exit(3) end):get()",
    ["a hook that closes the state"] = [[
      sched.configure { after_run = function() os.exit(3, true) end }
      sched.submit(function() end)
      sched.run()]],
  } do
    it("ends with os.exit in " .. name, launches(PROGRAM .. ending, [[
      for _, program in ipairs { arg[-1], "lua5.4" } do
        local result = launch("rm -f pid", program)
        assert(result.code == 3 and dead(pid_in "pid") and not read "went on", result.stderr)
      end
    ]]))
  end

  it("ends with Ctrl-C in the stock interpreter", launches(PROGRAM .. [[
    sched.submit(function() touch "waiting" end, { on = "home" })
    sched.run()
  ]], [[
    local task = sched.submit(function() return launch("echo $$ >lua", "lua5.4") end)
    local lua = pid_in "lua"
    eventually(function() return read "waiting" and read("/proc/" .. lua .. "/stat"):find "%) S " end)
    sh("kill -INT " .. lua)
    assert(task:get().stderr:find "interrupted!" and dead(pid_in "pid"))
  ]]))
end)
