local script = require "spec.support.script"
local holds = script.holds

describe("sched.exec", function()
  local OUTCOME <const> = [[
    local result = sh "echo out; echo err >&2; exit 3"
    assert(result.ok == false and result.code == 3 and result.signal == nil)
    assert(result.stdout == "out\n" and result.stderr == "err\n")
    assert(result.timed_out == false and result.truncated == false)
    result = sched.exec { "true" }
    assert(result.ok == true and result.code == 0 and result.stdout == "")
    result = sh "kill -9 $$"
    assert(result.ok == false and result.code == nil and result.signal == 9)
  ]]
  it("reports how the program ended, and its output", holds(OUTCOME))
  it("does so under plain Lua", holds(OUTCOME, { lua = true }))

  it("passes arguments as they are, with no shell", holds [[
    local result = sched.exec { "printf", "%s|", "a b", "$HOME", "*", "", 7, 1.5 }
    assert(result.stdout == "a b|$HOME|*||7|1.5|")
  ]])

  it("feeds stdin, which is otherwise empty", holds([[
    assert(sched.exec({ "cat" }, { stdin = "a\0b" }).stdout == "a\0b")
    assert(sched.exec({ "cat" }, { stdin = "" }).stdout == "")
    assert(sched.exec({ "cat" }).stdout == "" and io.read "a" == "ours")
  ]], { stdin = "ours" }))

  it("moves 100 MB through stdin and stdout", holds [[
    local data = (("0123456789"):rep(100) .. "\n"):rep(100000)
    local result = sched.exec({ "cat" }, { stdin = data, max_output = math.huge })
    assert(result.ok and not result.truncated and result.stdout == data)
  ]])

  it("survives a program that does not read its input", holds [[
    local data = ("x"):rep(1 << 20)
    assert(sched.exec({ "true" }, { stdin = data }).ok)
    assert(sh("head -c 1; exec <&-; sleep 0.02", { stdin = data }).stdout == "x")
  ]])

  it("keeps each stream up to max_output, and drains the rest", holds [[
    local result = sh("seq 200000; seq 200000 >&2", { max_output = 4 })
    assert(result.ok and result.truncated and result.stdout == "1\n2\n")
    assert(result.stderr == "1\n2\n")
    assert(not sh("printf abcd", { max_output = 4 }).truncated)
    assert(sh("echo >&2", { max_output = 0 }).truncated)
    result = sched.exec { "head", "-c", 17 << 20, "/dev/zero" }
    assert(result.ok and result.truncated and #result.stdout == 16 << 20)
  ]])

  it("adds to the environment, and removes from it", script.launches([[
    local env = { CHANGED = 2, ADDED = "a=b", GONE = false, EMPTY = "" }
    io.write(sh("echo $KEPT $CHANGED $ADDED ${GONE-unset} ${EMPTY-unset} $GONE_NOT",
      { env = env }).stdout)
    assert(os.getenv "CHANGED" == "1")
  ]], [[
    local result = launch "export KEPT=1 CHANGED=1 GONE=1 GONE_NOT=1"
    assert(result.ok and result.stdout == "1 2 a=b unset 1\n", result.stdout .. result.stderr)
  ]]))

  it("finds the program from its own cwd and PATH", holds([[
    assert(sched.exec({ "chmod", "+x", "tool" }, { cwd = "bin" }).ok)
    assert(sched.exec({ "./tool" }, { cwd = "bin" }).stdout:find "/bin\n$")
    assert(sched.exec({ "tool" }, { env = { PATH = "none:bin" } }).ok)
    assert(sched.exec({ "tool" }, { cwd = "bin", env = { PATH = "none:" } }).ok)
    assert(sched.exec({ "true" }, { env = { PATH = false } }).ok)
  ]], { files = { ["bin/tool"] = "#!/bin/sh\npwd\n" } }))

  it("ends when the program exits, and leaves alone a descendant that holds its pipes", holds [[
    local result = sh "sleep 200 & echo $!"
    local pid = result.stdout:match "%d+"
    assert(result.ok and not dead(pid) and sh("kill " .. pid).ok)
    assert(sh("yes & exit 0", { max_output = 10 }).ok)
  ]])

  it("waits for a program that has closed its output", holds [[
    assert(sh("exec >&- 2>&-; sleep 0.02; exit 4").code == 4)
  ]])

  it("says why a program cannot start", holds [[
    raises('^jobs.lua:1: sched.exec: cannot run', function() sched.exec { "absent" } end)
    raises('"absent": no such program on PATH$', sched.exec, { "absent" })
    raises('"./absent": No such file', sched.exec, { "./absent" })
    for _, first_line in ipairs { "#!/bin/sh\r", "#!/absent", "\u{feff}#!/bin/sh", "true" } do
      sh("cat >script; chmod +x script", { stdin = first_line .. "\n" })
      raises('"./script": .* must begin with #!', sched.exec, { "./script" })
    end
    raises('"./jobs.lua": Permission denied', sched.exec, { "./jobs.lua" })
    raises('"jobs.lua": Permission denied', sched.exec, { "jobs.lua" }, { env = { PATH = "." } })
    raises("there is no shell", sched.exec, { "ls -l" })
    raises('"absent" as cwd: No such file', sched.exec, { "true" }, { cwd = "absent" })
    raises('"jobs.lua" as cwd: Not a directory', sched.exec, { "true" }, { cwd = "jobs.lua" })
    raises("Argument list too long", sched.exec, { "true", ("x"):rep(1 << 23) })
  ]])

  it("refuses bad arguments by name", holds [[
    raises("must be a list such as", sched.exec, "ls -l")
    raises("must be a list of strings, not nil", sched.exec)
    raises("is empty", sched.exec, {})
    raises("entry 2 .* not table", sched.exec, { "echo", {} })
    raises("entry 2 .* not nil", sched.exec, { "echo", nil, "x" })
    raises("entry 2 .* NUL", sched.exec, { "echo", "a\0b" })
    raises('key "timeout"', sched.exec, { "true", timeout = 1 })
    for pattern, options in pairs {
      ['unknown option "input"'] = { input = "" },
      ["stdin must be a string"] = { stdin = {} },
      ["cwd contains a NUL"] = { cwd = ".\0" },
      ["timeout must be more than zero"] = { timeout = 0 },
      ["kill_after must be zero or more"] = { kill_after = -1 },
      ["max_output must be a whole number"] = { max_output = -1 },
      ["env must be a table"] = { env = "A=1" },
      ["env must map names"] = { env = { "A=1" } },
      ['"A=B" cannot be a name'] = { env = { ["A=B"] = "" } },
      ["env.A must be a string"] = { env = { A = true } },
      ["env.A contains a NUL"] = { env = { A = "\0" } },
    } do
      raises(pattern, sched.exec, { "true" }, options)
    end
  ]])
end)
