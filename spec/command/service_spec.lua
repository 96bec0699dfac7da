local command = require "spec.support.command"
local unix = require "socket.unix"

local function listen()
  local path, manager = os.tmpname(), assert(unix.dgram())
  os.remove(path)
  assert(manager:bind(path))
  manager:settimeout(0)
  return path, manager
end

describe("a service manager", function()
  it("hears when the command is ready, reloading and stopping, and no child can speak for it", function()
    local path, manager = listen()
    finally(function() manager:close() os.remove(path) end)

    local result = command.run(([[
      os.exit(os.execute(("NOTIFY_SOCKET=%s %%q inner.lua"):format(arg[-1])))]]):format(path), {
      files = { ["inner.lua"] = command.SIGNAL .. [[
        local store = sched.shared "loads"
        local loads = store:incr "count"
        if loads == 2 then signal "HUP" error "broken" end
        sched.every_rate("1h", print)
        sched.submit(function()
          os.execute "echo ${NOTIFY_SOCKET-unset}"
          signal(loads == 1 and "HUP" or "TERM")
        end, { name = "step " .. loads, on = "home" })
      ]] },
    })
    assert.same({ 0, "unset\nunset\n" }, { result.status, result.stdout }, result.stderr)

    local heard = {}
    for message in function() return manager:receive() end do
      heard[#heard + 1] = message:gsub("USEC=%d+$", "USEC=n")
    end
    assert.same({
      "READY=1\nSTATUS=Running",
      "RELOADING=1\nMONOTONIC_USEC=n", "READY=1\nSTATUS=The last reload failed; see the log",
      "RELOADING=1\nMONOTONIC_USEC=n", "READY=1\nSTATUS=Running",
      "STOPPING=1",
    }, heard)
  end)

  it("has its watchdog fed while the script is blocked, and no child inherits that", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    local result = command.run(([[
      local path, manager = %q, require "socket.unix".dgram()
      os.remove(path)
      assert(manager:bind(path))
      local host = io.popen(("NOTIFY_SOCKET=%%s WATCHDOG_USEC=20000 WATCHDOG_PID=$$ exec %%q inner.lua")
        :format(path, arg[-1]), "w")
      for _ = 1, 3 do print(manager:receive()) end
      manager:close()
      host:close()]]):format(path), {
      files = { ["inner.lua"] = [[io.read() os.execute "echo ${WATCHDOG_USEC-unset} ${WATCHDOG_PID-unset} >&2"]] },
    })
    assert.equal(("WATCHDOG=1\n"):rep(3), result.stdout)
    assert.matches("unset unset\n", result.stderr)
  end)

  it("hears nothing for a watchdog that is on another process", function()
    local path, manager = listen()
    finally(function() manager:close() os.remove(path) end)
    command.run(([[os.execute(("NOTIFY_SOCKET=%s WATCHDOG_USEC=1000 WATCHDOG_PID=$PPID %%q -e ''"):format(arg[-1]))]])
      :format(path))
    assert.same({ "READY=1\nSTATUS=Running", "STOPPING=1" },
      { manager:receive(), manager:receive(), (manager:receive()) })
  end)
end)

describe("PID 1 #linux", function()
  local UNSHARE <const> = "unshare --map-root-user --pid --fork --mount-proc"
  local it = os.execute(UNSHARE .. " true 2>/dev/null") and it or pending

  local function run(source)
    return command.run(([[print(select(3, os.execute(("%s %%q inner.lua"):format(arg[-1]))))]]):format(UNSHARE),
      { files = { ["inner.lua"] = source } }).stdout
  end

  it("reaps orphans, and leaves each program's exit status to its caller", function()
    assert.equal("3\t4\t5\n7\n", run [[
      local orphan = sched.exec({ "sh", "-c", "sleep 0.01 & echo $!" }).stdout:match "%d+"
      while os.execute("test -e /proc/" .. orphan) do sched.sleep "1ms" end
      print(sched.exec({ "sh", "-c", "exit 3" }).code, select(3, os.execute "exit 4"),
        (select(3, io.popen("exit 5"):close())))
      os.exit(7)]])
  end)

  it("forwards the signals that reload and stop", function()
    assert.equal("stopped\t2\n0\n", run [[
      local loads = sched.shared("s"):incr "loads"
      sched.every_rate("1h", print)
      sched.submit(function() os.execute(loads == 1 and "kill -HUP 1" or "kill 1") end,
        { name = "step " .. loads, on = "home" })
      sched.run()
      print("stopped", loads)]])
  end)

  it("exits as a shell does if the script's process is killed", function()
    assert.equal("137\n", run [[os.execute "kill -KILL $PPID"]])
  end)
end)

describe("losing the terminal #linux", function()
  it("stops the command cleanly, and does not reload it", function()
    local result = command.run([[
      os.execute(("SCHED=%q sh hang_up.sh"):format(arg[-1]))]], { files = {
      ["hang_up.sh"] = [[
        script -qec 'exec "$SCHED" inner.lua' /dev/null >/dev/null &
        until [ -s notes ]; do sleep 0.02; done
        kill -KILL $!
        until [ "$(wc -l < notes)" -gt 1 ]; do sleep 0.02; done
        cat notes]],
      ["inner.lua"] = command.SIGNAL .. [[
        local function note(text) io.open("notes", "a"):write(text, "\n"):close() end
        sched.every_rate("1h", print)
        sched.submit(function() note "loaded" end, { name = tostring(math.random()), on = "home" })
        sched.run()
        note "stopped"]],
    } })
    assert.equal("loaded\nstopped\n", result.stdout)
  end)
end)
