local command = require "spec.support.command"

local function assert_prints(stdout, source, how)
  assert.same({ status = 0, stdout = stdout, stderr = "" }, command.run(source, how))
end

describe("a script under the command", function()
  it("has sched as a global and as a module, as its workers do", function()
    assert_prints("true\ntrue\t1\n", [[
      print(sched == require "sched")
      sched.submit(function() print(sched == require "sched", sched.worker()) end)
    ]], { options = "--workers 1" })
  end)

  it("is followed by its tasks, and by theirs, until none is left", function()
    assert_prints("tick\ntick\nchild\n", [[
      sched.every_rate("1ms", function(task)
        print "tick"
        if task:info().runs == 1 then sched.after("1ms", function() print "child" end) end
      end, { times = 2 })
    ]])
  end)

  it("is followed by the tasks of every real scheduler, and of no virtual one", function()
    assert_prints("real\n", [[
      sched.new().after("5ms", function() print "real" end)
      sched.new { clock = "virtual" }.every_rate(1, function() print "virtual" end)
    ]])
  end)

  it("gets its arguments in arg and as ...", function()
    assert_prints("jobs.lua\t3\t2\t--workers\na b\t\té\na b\n", [[
      print(arg[0], #arg, arg[-1], arg[-2])
      print(...)
      sched.submit(function() print(arg[1]) end)
    ]], { options = "--workers 2", args = { "a b", "", "é" } })
  end)

  it("can require modules beside it, from any folder and from a job", function()
    assert_prints("flat\tnested\nlate\n", "", {
      options = "app/main.lua",
      files = {
        ["app/main.lua"] = [[
          print(require "flat", (require "nested"))
          sched.submit(function() print((require "lib.late")) end)
        ]],
        ["app/flat.lua"] = "return 'flat'",
        ["app/nested/init.lua"] = "return 'nested'",
        ["app/lib/late.lua"] = "return 'late'",
      },
    })
  end)

  it("can read standard input", function()
    assert_prints("one\ntwo\n", [[
      print(io.read())
      sched.submit(function() print(io.read()) end)
    ]], { stdin = "one\ntwo\n" })
  end)

  it("is read from standard input when it is named -", function()
    assert_prints("-\tjobs.lua\n", "error 'not this one'", {
      options = "-", stdin = "local first = ... sched.submit(function() print(arg[0], first) end)",
    })
  end)

  it("may be empty", function() assert_prints("", "") end)

  for name, opening in pairs {
    ["a shebang"] = "#!/usr/bin/env sched\n",
    ["CRLF"] = "-- from Windows\r\n",
    ["a byte order mark"] = "\u{FEFF}\n",
    ["all three"] = "\u{FEFF}#!/usr/bin/env sched\r\n",
  } do
    it("keeps its line numbers with " .. name, function()
      assert_prints("jobs.lua:2\n",
        opening .. "sched.submit(function(task) print(task:info().name) end)\r\n")
    end)
  end
end)
