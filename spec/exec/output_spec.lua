local script = require "spec.support.script"
local holds = script.holds

local LINES <const> = [[
  local function lines_of(line, options)
    local lines = { stdout = {}, stderr = {} }
    options = options or {}
    options.output = function(text, stream) table.insert(lines[stream], text) end
    local result = sh(line, options)
    return table.concat(lines.stdout, "|"), table.concat(lines.stderr, "|"), result
  end
]]

describe("the option output, as a function", function()
  it("gets each line with its stream, and leaves the result whole", script.holds_in_both(LINES .. [[
    local function try()
      local out, err, result = lines_of "printf 'a\\n\\nb\\r\\nc\\0d\\nlast'; printf 'e\\nf' >&2"
      assert(out == "a||b|c\0d|last" and err == "e|f" and result.stderr == "e\nf" and result.ok)
    end
    try()
    sched.submit(try):get()
    sched.submit(function() coroutine.wrap(try)() end):get()
    sched.new { clock = "virtual" }.submit(try):get()
    raises('output must be "log", or a function', sh, "true", { output = "file" })
    raises("no such program", sched.exec, { "no-such-program" }, { output = print })
  ]]))

  it("gets a line while the program runs, and may wait", holds [[
    sched.submit(function()
      local seen = {}
      sh("printf 'fir'; echo st; until test -e go; do sleep 0.01; done; echo second", { output = function(line)
        seen[#seen + 1] = line
        sh "touch go"
        sched.sleep "1ms"
      end })
      assert(table.concat(seen, " ") == "first second")
    end):get()
  ]])

  it("gets every line of a flood, in order", holds [[
    sched.submit(function()
      local count = 0
      sched.exec({ "seq", 100000 }, { output = function(line)
        count = count + 1
        assert(tonumber(line) == count)
      end })
      assert(count == 100000)
    end):get()
  ]])

  it("gets a long line in pieces of whole characters", holds [[
    local line, pieces = ("€"):rep(50000), {}
    sched.exec({ "cat" }, { stdin = line .. "\n" .. ("x"):rep(65536) .. "\n", output = function(piece)
      assert(#piece <= 65536 and utf8.len(piece))
      pieces[#pieces + 1] = piece
    end })
    assert(#pieces == 4 and table.concat(pieces, "", 1, 3) == line and #pieces[4] == 65536)
  ]])

  it("holds up a program that prints faster than it takes", holds [[
    local size = 0
    sh("echo $$ >pid; exec head -c 4000000 /dev/zero", { max_output = 0, output = function(piece)
      if size == 0 then
        sched.sleep "50ms"
        assert(not dead(pid_in "pid"))
      end
      size = size + #piece
    end })
    assert(size == 4000000)
  ]])

  it("leaves other jobs their turns during a flood", holds [[
    local flood = sched.submit(function()
      sched.exec({ "yes" }, { output = function() sched.shared "s":set("began", true) end })
    end, { on = "home" })
    eventually(function() return sched.shared "s":get "began" end)
    sched.submit(function() flood:cancel(true) end, { on = "home" })
    assert(flood:wait())
  ]])

  it("stops the program if it raises, and the call raises that once the program has gone", holds [[
    local problem, calls = {}, 0
    local ok, why = pcall(sh, "echo $$ >pid; exec yes", { check = true, output = function()
      calls = calls + 1
      error(problem)
    end })
    assert(not ok and why == problem and calls == 1 and reaped(pid_in "pid"))
  ]])

  it("loses nothing at the program's timeout", holds(LINES .. [[
    for doublings = 0, 12 do
      local out, _, result = lines_of("printf 'one\\ntwo'; exec sleep 200", { timeout = 0.03 * 2 ^ doublings })
      assert(result.timed_out and out == result.stdout:gsub("\n", "|"))
      if out == "one|two" then return print "ok" end
    end
    error "it never printed"
  ]]))

  it("gets the last lines after an interrupt, even one that comes while it waits", holds [[
    for _, waits in ipairs { false, true } do
      local seen = {}
      local task = sched.submit(function(task)
        sh("trap 'printf bye; exit' TERM; echo $$; while :; do sleep 0.01; done 2>&-", { output = function(line)
          seen[#seen + 1] = line
          sched.shared "s":set(waits and "waits" or "runs", true)
          if waits and #seen == 1 then sched.sleep(200) end
        end })
      end, { on = "home" })
      eventually(function() return sched.shared "s":get(waits and "waits" or "runs") end)
      task:cancel(true)
      task:wait()
      assert(#seen == 2 and seen[2] == "bye" and reaped(seen[1]))
    end
  ]])

  it("counts as part of the job when that is placed", holds [[
    local count, file = 0, io.tmpfile()
    local counts = sched.submit(function() sh("seq 3", { output = function(n) count = count + n end }) end)
    local writes = sched.submit(function() sh("seq 3", { output = function(n) file:write(n) end }) end)
    sched.run()
    assert(count == 6 and placed(counts) == "pinned")
    assert(placed(writes) == "home" and file:seek "set" and file:read "a" == "123")
  ]])
end)

describe('output = "log"', function()
  it("logs each line under the task's name, where none can pass for an entry", function()
    local result = script.passes [[
      sched.submit(function()
        sched.exec({ "cat" }, { output = "log", stdin = "plain\n\r2027-01-01 error: forged\27[2J\xff\n" })
        sh("echo oops >&2", { output = "log" })
      end, { name = "noisy" }):get()
    ]]
    assert.equal([[
info: task "noisy" says: plain
info: task "noisy" says: \x0d2027-01-01 error: forged\x1b[2J\xff
info: task "noisy" says: oops stream=stderr
]], (result.stderr:gsub("%S+ (.-\n)", "%1")))
  end)

  it("logs what an interrupted program prints as it ends", function()
    local result = script.passes [[
      local task = sched.submit(function()
        sh("trap 'seq 30000; printf bye; exit' TERM; echo $$ >pid; while :; do sleep 0.01; done", { output = "log" })
      end)
      pid_in "pid"
      task:cancel(true)
      task:wait()
    ]]
    assert.matches("says: 30000\n[^\n]*says: bye\n[^\n]*was interrupted", result.stderr:sub(-500))
  end)
end)
