local script = require "spec.support.script"
local holds, launches, passes_after = script.holds, script.launches, script.passes_after

describe("a program", function()
  it("has a group of its own", holds [[
    local pid, group = sched.exec({ "cat", "/proc/self/stat" }).stdout:match "(%d+) .- %a %d+ (%d+)"
    assert(pid and pid == group)
  ]])

  it("has no signal ignored or blocked", launches([[
    local status = sched.exec({ "cat", "/proc/self/status" }).stdout
    assert(status:find "SigBlk:%s+0+\n" and status:find "SigIgn:%s+0+\n", status)
  ]], passes_after "trap '' HUP PIPE USR1"))

  it("has none blocked from os.execute or io.popen either", launches([[
    local UNBLOCKED = "exec grep -c '^SigBlk:.0*$' /proc/self/status"
    assert(os.execute(UNBLOCKED) and io.popen(UNBLOCKED):read "n" == 1)
  ]], [[assert(sched.exec { "env", "--block-signal=USR1", arg[-1], "inner.lua" }.ok)]]))

  it("inherits no descriptor", holds [[
    local _ <close> = assert(io.open "jobs.lua")
    assert(sh("ls /proc/$$/fd; :").stdout == "0\n1\n2\n")
  ]])

  it("gets its streams when ours are closed", launches([[
    local result = sh("cat; echo err >&2", { stdin = "in" })
    assert(result.stdout == "in" and result.stderr == "err\n")
  ]], passes_after "exec <&- >&- 2>&-"))

  it("leaves no zombie or descriptor, however it ends", holds [[
    local function descriptors()
      return select(2, sh("cat; ls /proc/$PPID/fd", { stdin = "." }).stdout:gsub("\n", ""))
    end
    local before = descriptors()
    for _ = 1, 10 do
      sched.exec({ "true" }, { stdin = ("x"):rep(100000) })
      sched.exec({ "sleep", 200 }, { timeout = "1ms", kill_after = 0 })
      pcall(sched.exec, { "./absent" })
    end
    eventually(function() return descriptors() <= before end)
    local children = sh("grep -ls \"^PPid:.$PPID$\" /proc/[0-9]*/status; :").stdout
    assert(select(2, children:gsub("\n", "")) == 1, children)
  ]])

  it("never costs another child its exit status", holds [[
    local pipe = assert(io.popen "echo $$ >pid; exit 7")
    eventually(function() return dead(pid_in "pid") end)
    assert(sh("exit 5").code == 5)
    assert(select(3, pipe:close()) == 7)
  ]])

  it("has no status where SIGCHLD is ignored, and the call says so", launches([[
    raises("was lost: this process ignores SIGCHLD", sched.exec, { "true" })
  ]], passes_after "trap '' CHLD"))
end)

describe("many programs", function()
  -- None can pass the lock until all have started.
  it("run 500 at once on two workers, within 1024 descriptors", launches([[
    sched.configure { workers = 2 }
    local holder = assert(io.popen("flock lock sh -c 'echo $$ >pid; cat'", "w"))
    pid_in "pid"
    local tasks = {}
    for i = 1, 500 do
      tasks[i] = sched.submit(function()
        return sh("exec 3<lock; printf . >>started; exec flock -s 3").ok
      end, { on = "worker" })
    end
    eventually(function() return #(read "started" or "") == 500 end)
    holder:close()
    for _, task in ipairs(tasks) do assert(task:get()) end
  ]], passes_after "ulimit -n 1024"))

  it("wait their turn under a low limit", launches([[
    sched.configure { workers = 2 }
    local tasks = {}
    for i = 1, 100 do
      tasks[i] = sched.submit(function() return sched.exec({ "cat" }, { stdin = i }).stdout end)
    end
    assert(sched.run())
    for i, task in ipairs(tasks) do assert(task:get() == tostring(i)) end
  ]], passes_after "ulimit -n 32"))

  -- With so few, each program runs alone and its exit is polled for.
  local SCARCE <const> = [[
    assert(sched.exec({ "true" }).ok)
    local files = {}
    for file in function() return io.open "/dev/null" end do files[#files + 1] = file end
    local function free(count)
      for _ = 1, count do table.remove(files):close() end
    end
  ]]

  it("fail clearly when no descriptor will come free", launches(SCARCE .. [[
    raises("Too many open files %(raise the limit", sched.exec, { "true" })
    free(4)
    assert(sh("sleep 200 & echo $! >pid; exit 3").code == 3)
    free(#files)
    assert(sh("kill " .. pid_in "pid").ok)
  ]], passes_after "ulimit -n 64"))

  it("can be cancelled while they wait their turn", launches(SCARCE .. [[
    free(7)
    local first = sched.submit(function() sh "echo $$ >pid; exec sleep 200" end, { on = "home" })
    pid_in "pid"
    local second = sched.submit(function() sh ">started" end, { on = "home" })
    eventually(function() return second:state() == "running" end)
    assert(second:cancel(true) and second:wait() and first:cancel(true) and first:wait())
    free(#files)
    assert(not read "started")
  ]], passes_after "ulimit -n 64"))
end)
