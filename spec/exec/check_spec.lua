local holds = require("spec.support.script").holds

local FAILURE <const> = [[
  local function failure(line, options)
    options = options or {}
    options.check = true
    local ok, why = pcall(sched.exec, { "sh", "-c", line }, options)
    assert(not ok, "did not raise")
    return why
  end
]]

describe("the option check", function()
  it("returns the result of a program that succeeds", holds [[
    assert(sh("echo hi", { check = true }).stdout == "hi\n")
    assert(sh("exit 3", { check = false }).code == 3)
  ]])

  it("raises with the status, the signal or the timeout", holds(FAILURE .. [[
    assert(failure "exit 3" == '"sh" exited with status 3')
    assert(failure "kill -9 $$" == '"sh" was killed by signal 9')
    assert(failure("exec sleep 200", { timeout = "1ms" }) == '"sh" took longer than its timeout')
  ]]))

  it("quotes the last lines of each stream, whatever max_output keeps", holds(FAILURE .. [[
    assert(failure "echo 'no space' >&2; exit 1" == '"sh" exited with status 1: no space')
    assert(failure("seq 100000; echo bad >&2; exit 2", { max_output = 0 }) == '"sh" exited with status 2:\n'
      .. "99991\n99992\n99993\n99994\n99995\n99996\n99997\n99998\n99999\n100000\nbad")
  ]]))

  it("quotes only the end of a long line, and no binary data", holds(FAILURE .. [[
    local why = failure "printf %099999d 7; exit 1"
    assert(#why < 1000 and why:find ": %.%.%.0+7$", why)
    assert(failure "head -c 99 /dev/zero; echo bad >&2; exit 1" == '"sh" exited with status 1: bad')
  ]]))
end)
